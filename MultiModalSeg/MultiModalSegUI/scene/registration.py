"""Shows a result's scans as they were registered. Each moved scan gets a transform node of its own."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from MultiModalSegLib.schema import parse, to_json

from . import geometry
from .geometry import Matrix

if TYPE_CHECKING:
    from MultiModalSegLib.spatial.movement import Movement

_MOVES = "MultiModalSeg.Moves"  # on a result
_MATRIX = "MultiModalSeg.Registration"  # on a transform node: the matrix that it was given


@dataclass(frozen=True)
class Move:
    """How registration moved one scan. The matrices are row by row."""

    shift_mm: float
    turn_degrees: float
    to_parent: tuple[float, ...] | None  # None under a non-linear transform
    ijk_to_ras: tuple[float, ...]  # the scan's own at the time


@dataclass(frozen=True)
class Pose:
    """Where a scan lay when it went to the worker. The matrices to the world are None if not linear."""

    ijk_to_ras: Matrix
    as_loaded: Matrix | None
    as_exported: Matrix | None


def as_loaded(volume: Any) -> Any:
    """The node whose parent places the volume without our registration: that transform, or the volume.

    A registration that the user has changed is their own alignment, and counts like any other transform.
    """
    parent = volume.GetParentTransformNode()
    stated = parent and parent.IsLinear() and parent.GetAttribute(_MATRIX)
    is_ours = stated and np.allclose(
        slicer.util.arrayFromTransformMatrix(parent).ravel(), json.loads(stated), atol=1e-3
    )
    return parent if is_ours else volume


def carrier_of(volume: Any, first: Any) -> Any:
    """The node whose parent places the volume for the worker, which registers the scans itself."""
    one, other = (geometry.local_to_world(as_loaded(scan)) for scan in (volume, first))
    together = one is not None and other is not None and np.allclose(one, other, atol=1e-6)
    return first if together or volume is first else as_loaded(volume)


def poses_of(scans: Mapping[str, Any]) -> dict[str, Pose]:
    first = next(iter(scans.values()))
    return {
        name: Pose(
            geometry.ijk_to_local(scan),
            geometry.local_to_world(as_loaded(scan)),
            geometry.local_to_world(carrier_of(scan, first)),
        )
        for name, scan in scans.items()
    }


def record(result: Any, movements: Mapping[str, "Movement"], poses: Mapping[str, Pose]) -> None:
    first, moves = next(iter(poses.values())), {}
    for name, movement in movements.items():
        to_parent = _to_parent(geometry.flipped_transform(movement.matrix), poses[name], first)
        own = tuple(poses[name].ijk_to_ras.ravel().tolist())
        moves[name] = Move(movement.shift_mm, movement.turn_degrees, to_parent, own)
    result.SetAttribute(_MOVES, to_json(moves))


def _to_parent(result_to_scan: Matrix, scan: Pose, first: Pose) -> tuple[float, ...] | None:
    if (
        scan.as_loaded is None
        or scan.as_exported is None
        or first.as_loaded is None
        or first.as_exported is None
    ):
        return None
    onto_first = np.linalg.solve(result_to_scan @ first.as_exported, scan.as_exported)
    return tuple(np.linalg.solve(scan.as_loaded, first.as_loaded @ onto_first).ravel().tolist())


def moves_of(result: Any) -> dict[str, Move]:
    """By input name."""
    return parse(dict[str, Move], json.loads(result.GetAttribute(_MOVES) or "{}"), "The scene")


def can_move(scan: Any, move: Move) -> bool:
    """Not if the user has hardened the transform or changed it, since the scan would then move twice."""
    parent = as_loaded(scan).GetParentTransformNode()
    if move.to_parent is None or (parent and parent.GetAttribute(_MATRIX) and as_loaded(scan) is scan):
        return False
    return bool(np.allclose(geometry.ijk_to_local(scan).ravel(), move.ijk_to_ras, atol=1e-3))


def is_registered(scan: Any) -> bool:
    return as_loaded(scan) is not scan


def shows_all(result: Any, scans: Mapping[str, Any]) -> bool:
    """Whether the scans are known to lie as the model saw them."""
    moved = [scans[name] for name in moves_of(result) if name in scans]
    return bool(result.GetAttribute(_MOVES)) and all(map(is_registered, moved))


def show_registered(result: Any, scans: Mapping[str, Any]) -> None:
    """Whatever an earlier result did to these scans gives way, unless this one is too old to say."""
    if not result.GetAttribute(_MOVES):
        return
    show_as_loaded(scans.values())
    for name, move in moves_of(result).items():
        if name in scans and can_move(scans[name], move):
            _insert_transform(scans[name], move)


def show_as_loaded(scans: Iterable[Any]) -> None:
    """What the user has put under the same transform stays with its scan."""
    for transform in [as_loaded(scan) for scan in scans if is_registered(scan)]:
        for node in slicer.util.getNodesByClass("vtkMRMLTransformableNode"):
            if node.GetParentTransformNode() is transform:
                node.SetAndObserveTransformNodeID(transform.GetTransformNodeID())
        slicer.mrmlScene.RemoveNode(transform)


def _insert_transform(scan: Any, move: Move) -> None:
    assert move.to_parent
    name = slicer.mrmlScene.GenerateUniqueName(f"{scan.GetName()} registration")
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", name)
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.reshape(move.to_parent, (4, 4))))
    transform.SetAttribute(_MATRIX, json.dumps(move.to_parent))
    transform.SetAndObserveTransformNodeID(scan.GetTransformNodeID())
    scan.SetAndObserveTransformNodeID(transform.GetID())
