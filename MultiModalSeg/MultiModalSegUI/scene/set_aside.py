"""Findings that a result can get back: left out by the clean-up, or removed by the user."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from MultiModalSegLib.data.pieces import LeftOut, Piece
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.schema import parse, to_json

from . import geometry, segment_voxels

_ATTRIBUTE = "MultiModalSeg.SetAside"


@dataclass(frozen=True)
class Finding:
    """Its pieces are placed in the voxels of the result's reference grid, so they follow any transform."""

    pieces: dict[str, Piece]  # by segment ID
    volume_ml: float
    voxel_mm: tuple[float, ...]  # of that grid
    warning: Note | None = None  # of one that was left out
    structure: str = ""  # of one that was removed
    filler: str = ""  # the segment that took its place

    def masks_in(self, node: Any) -> dict[str, Volume]:
        reference = _reference(node)
        require(
            np.allclose(reference.spacing_zyx_mm, self.voxel_mm, rtol=1e-3),
            f"The voxels of '{node.GetName()}' have been changed since, so the finding has no place in it.",
            "Draw it in Segment Editor.",
        )
        labels = {key: piece.labels() for key, piece in self.pieces.items()}
        return {key: _moved(one, reference.zyx_to_lps) for key, one in labels.items()}

    def centre_ras(self, node: Any) -> tuple[float, ...]:
        """In the world."""
        points = [one.grid.to_lps_mm(np.argwhere(one.voxels_zyx)) for one in self.masks_in(node).values()]
        return geometry.lps_to_world(node, np.concatenate(points).mean(axis=0))


def finding_of(node: Any, masks: Mapping[str, Volume], **fields: Any) -> Finding:
    """`masks` are by segment ID, on one grid, in the node's coordinates."""
    reference = _reference(node)
    to_reference = np.linalg.inv(reference.zyx_to_lps)
    pieces = {key: Piece.of(_moved(one, to_reference)) for key, one in masks.items() if one.voxels_zyx.any()}
    voxels = np.count_nonzero(np.logical_or.reduce([one.voxels_zyx for one in masks.values()]))
    return Finding(
        pieces,
        voxels * next(iter(masks.values())).grid.voxel_ml,
        tuple(reference.spacing_zyx_mm.tolist()),
        **fields,
    )


def record_left_out(node: Any, task: Task, left_out: Iterable[LeftOut]) -> None:
    """Call it while the node lies where the worker put it."""
    found = []
    for one in left_out:
        labels = one.piece.labels()
        masks = {s.name: Volume(labels.voxels_zyx == s.value, labels.grid) for s in task.written_structures}
        if labels.voxels_zyx.any():  # it may lie between two thick slices
            found.append(finding_of(node, masks, warning=one.note))
    store(node, found)


def findings_of(node: Any) -> tuple[Finding, ...]:
    return parse(tuple[Finding, ...], json.loads(node.GetAttribute(_ATTRIBUTE) or "[]"), "The scene")


def store(node: Any, findings: Iterable[Finding]) -> None:
    node.SetAttribute(_ATTRIBUTE, to_json(list(findings)))


def _reference(node: Any) -> Grid:
    """A node with no grid of its own is taken to stay where it is."""
    return segment_voxels.reference_grid(node) or Grid.upright((1, 1, 1))


def _moved(volume: Volume, matrix: geometry.Matrix) -> Volume:
    return Volume(volume.voxels_zyx > 0, Grid(volume.grid.shape_zyx, matrix @ volume.grid.zyx_to_lps))
