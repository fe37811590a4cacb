"""Narrowing the work to the user's region of interest, a stripped brain, or the organ in a long scan."""

import numpy as np
import torch

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Box, blocks, bounding_box
from MultiModalSegLib.inference.postprocessing import likeliest_organ
from MultiModalSegLib.inference.preprocessing import Prepared, foreground_box
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.spec import ModelSpec
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.frames import Frame, within

_CONTEXT_VOXELS = 24
_AROUND_BRAIN_VOXELS = 2
_LONG_SCAN_VOXELS = 8_000_000
_TILE_SIDE = 208


def focused(
    prepared: Prepared,
    exam: Exam,
    spec: ModelSpec,
    network: Network,
    device: torch.device,
    reporter: Reporter,
) -> Prepared:
    in_empty_space = spec.preprocessing.skull_stripped and not spec.preprocessing.crop_to_foreground
    if in_empty_space and network.local and (brain := foreground_box(exam)):
        box = _box_in(prepared.frame, brain, _AROUND_BRAIN_VOXELS)
        prepared = _cropped(prepared, _grown(box, prepared.frame, network.size_multiple))
    if exam.region_lps_mm is not None:
        prepared = _cropped(prepared, region_box(exam, prepared.frame, _CONTEXT_VOXELS))
    if spec.postprocessing.one_piece_each and prepared.images[0].numel() > _LONG_SCAN_VOXELS:
        prepared = _cropped(prepared, _organ_box(prepared, spec, network, device, reporter))
    return prepared


def region_box(exam: Exam, frame: Frame, margin: int = 0) -> Box:
    """The voxels of `frame` around the exam's region of interest."""
    assert exam.region_lps_mm is not None
    box = _box_in(frame, exam.first.grid.box_around(exam.region_lps_mm), margin)
    require(
        all(part.start < part.stop for part in box), "The region of interest misses the anatomy.", "Move it."
    )
    return box


def _box_in(frame: Frame, on_scan: Box, margin: int) -> Box:
    return tuple(
        slice(
            max(round((part.start - axis.start) / axis.step) - margin, 0),
            min(round((part.stop - axis.start) / axis.step) + margin, axis.size),
        )
        for part, axis in zip(on_scan, frame, strict=True)
    )


def _grown(box: Box, frame: Frame, multiple: int) -> Box:
    """To a size that needs no padding: the background of a scaled scan need not be 0."""
    grown = []
    for part, axis in zip(box, frame, strict=True):
        size = min(-((part.start - part.stop) // multiple) * multiple, axis.size)
        start = min(max((part.start + part.stop - size) // 2, 0), axis.size - size)
        grown.append(slice(start, start + size))
    return tuple(grown)


def _cropped(prepared: Prepared, box: Box) -> Prepared:
    return Prepared(prepared.images[:, *box], within(prepared.frame, box), prepared.stream)


def _organ_box(
    prepared: Prepared, spec: ModelSpec, network: Network, device: torch.device, reporter: Reporter
) -> Box:
    """From a first look, tile by tile, of which only the labels are kept: memory stays low for any length."""
    shape = prepared.images.shape[1:]
    tiles = blocks(tuple(slice(0, size) for size in shape), _TILE_SIDE)
    labels = np.zeros(shape, np.uint16)
    for index, tile in enumerate(tiles):
        reporter.progress("Looking for the organ", index / len(tiles))
        logits, device = run_network(network, prepared.images[:, *tile], prepared.stream, device, reporter)
        labels[tile] = Probabilities.from_logits(
            logits, within(prepared.frame, tile), spec.task, spec.outputs
        ).labels()
    return bounding_box(likeliest_organ(labels, spec.task), _CONTEXT_VOXELS) or tiles[0]
