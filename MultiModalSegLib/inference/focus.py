"""Narrowing the work to the user's region of interest, or to the organ in a long scan."""

from itertools import product

import numpy as np
import torch

from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.volume import Box, bounding_box
from MultiModalSegLib.inference.frames import Frame, within
from MultiModalSegLib.inference.postprocessing import likeliest_organ
from MultiModalSegLib.inference.preprocessing import Prepared
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.models.spec import ModelSpec
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.schema import require

_CONTEXT_VOXELS = 24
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
    if exam.region_lps_mm is not None:
        prepared = _cropped(prepared, region_box(exam, prepared.frame, _CONTEXT_VOXELS))
    if spec.postprocessing.one_piece_each and prepared.images[0].numel() > _LONG_SCAN_VOXELS:
        prepared = _cropped(prepared, _organ_box(prepared, spec, network, device, reporter))
    return prepared


def region_box(exam: Exam, frame: Frame, margin: int = 0) -> Box:
    """The voxels of `frame` around the exam's region of interest."""
    assert exam.region_lps_mm is not None
    box = tuple(
        slice(
            max(round((part.start - axis.start) / axis.step) - margin, 0),
            min(round((part.stop - axis.start) / axis.step) + margin, axis.size),
        )
        for part, axis in zip(exam.first.grid.box_around(exam.region_lps_mm), frame, strict=True)
    )
    require(
        all(part.start < part.stop for part in box), "The region of interest misses the anatomy. Move it."
    )
    return box


def _cropped(prepared: Prepared, box: Box) -> Prepared:
    return Prepared(prepared.images[:, *box], within(prepared.frame, box), prepared.stream)


def _organ_box(
    prepared: Prepared, spec: ModelSpec, network: Network, device: torch.device, reporter: Reporter
) -> Box:
    """From a first look, tile by tile, of which only the labels are kept: memory stays low for any length."""
    shape = prepared.images.shape[1:]
    edges = [np.linspace(0, size, -(-size // _TILE_SIDE) + 1).astype(int).tolist() for size in shape]
    tiles = list(product(*(map(slice, own[:-1], own[1:]) for own in edges)))
    labels = np.zeros(shape, np.uint16)
    for index, tile in enumerate(tiles):
        reporter.progress("Looking for the organ", index / len(tiles))
        logits, device = run_network(network, prepared.images[:, *tile], prepared.stream, device, reporter)
        labels[tile] = Probabilities.from_logits(
            logits, within(prepared.frame, tile), spec.task, spec.outputs
        ).labels()
    return bounding_box(likeliest_organ(labels, spec.task), _CONTEXT_VOXELS) or tiles[0]
