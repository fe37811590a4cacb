"""Narrowing the work to a region of interest, a stripped scan's foreground, or the organ in a long scan."""

import numpy as np
import torch

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Box, Grid, blocks, bounding_box
from MultiModalSegLib.inference.postprocessing import likeliest_organ
from MultiModalSegLib.inference.preprocessing import Prepared, foreground_box
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.spec import ModelSpec
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.grids import axis_order, covering_box

CONTEXT_VOXELS = 24
_AROUND_FOREGROUND_VOXELS = 2
_LONG_SCAN_VOXELS = 8_000_000
_TILE_SIDE = 208
_SLICES_LOOKED_AT = (0.2, 0.4, 0.6, 0.8)  # of the way through a stack
_SIDE_MULTIPLE = 16


def focused(
    prepared: Prepared,
    exam: Exam,
    region: Grid | None,
    spec: ModelSpec,
    network: Network,
    device: torch.device,
    reporter: Reporter,
) -> Prepared:
    in_empty_space = spec.preprocessing.skull_stripped and not spec.preprocessing.crop_to_foreground
    if in_empty_space and network.local and (foreground := foreground_box(exam)):
        box = covering_box(exam.first.grid.cropped(foreground), prepared.grid, _AROUND_FOREGROUND_VOXELS)
        prepared = prepared.cropped(_grown(box, prepared.grid, network.size_multiple))
    if region:
        region = region.transposed(axis_order(region, prepared.grid))
        prepared = prepared.cropped(region_box(region, prepared.grid, CONTEXT_VOXELS))
    is_long = prepared.images[0].numel() > _LONG_SCAN_VOXELS and not spec.preprocessing.in_plane_mm
    if spec.postprocessing.one_piece_each and is_long:
        prepared = prepared.cropped(_organ_box(prepared, spec, network, device, reporter))
    return prepared


def region_box(region: Grid, grid: Grid, margin: int = 0) -> Box:
    box = covering_box(region, grid, margin)
    require(
        all(part.start < part.stop for part in box), "The region of interest misses the anatomy.", "Move it."
    )
    return box


def _grown(box: Box, grid: Grid, multiple: int, least: int = 0) -> Box:
    """Grow the box to a size that needs no padding: the background of a scaled scan need not be 0."""
    grown = []
    for part, length in zip(box, grid.shape_zyx, strict=True):
        size = min(max(-((part.start - part.stop) // multiple) * multiple, least), length)
        start = min(max((part.start + part.stop - size) // 2, 0), length - size)
        grown.append(slice(start, start + size))
    return tuple(grown)


def _organ_box(
    prepared: Prepared, spec: ModelSpec, network: Network, device: torch.device, reporter: Reporter
) -> Box:
    """Take a first look, tile by tile. Only the labels are kept, so memory stays low for any length."""
    tiles = blocks(prepared.grid.whole, _TILE_SIDE)
    labels = np.zeros(prepared.grid.shape_zyx, np.uint16)
    for index, tile in enumerate(tiles):
        reporter.progress("Looking for the organ", index / len(tiles))
        logits, device = run_network(network, prepared.images[:, *tile], prepared.stream, device, reporter)
        labels[tile] = Probabilities.from_logits(
            logits, prepared.grid.cropped(tile), spec.task, spec.outputs
        ).labels()
    return bounding_box(likeliest_organ(labels, spec.task), CONTEXT_VOXELS) or tiles[0]


def box_in_stack(
    prepared: Prepared, spec: ModelSpec, network: Network, device: torch.device, reporter: Reporter
) -> Box:
    """Look for the organ in a few whole slices. The box runs through the stack, and is all of it at worst."""
    grid = prepared.grid
    chosen = sorted({int(share * grid.shape_zyx[0]) for share in _SLICES_LOOKED_AT})
    logits, _ = run_network(network, prepared.images[:, chosen], prepared.stream, device, reporter)
    labels = Probabilities.from_logits(logits, grid, spec.task, spec.outputs).labels()
    box = bounding_box(likeliest_organ(labels, spec.task), CONTEXT_VOXELS) or grid.whole
    return grid.whole[0], *_grown(box, grid, _SIDE_MULTIPLE, least=max(spec.training_patch or [0]))[1:]
