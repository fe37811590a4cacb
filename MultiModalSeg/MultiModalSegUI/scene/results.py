"""Brings a result into the scene, always as new nodes, so that nothing the user edited is overwritten."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import Note

from .. import locations
from . import geometry, surfaces, views
from .export import Export
from .result import record_origin
from .stored_notes import as_stored, from_stored
from .studies import UNCERTAINTY
from .tables import add_table

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.results import SegmentedCase

_SUMMARY = "MultiModalSeg.Summary"
_VOLUMES_TABLE = "MultiModalSeg.Volumes"
_MASK = "MultiModalSeg.Mask"
AT_LEAST = "at least"


def load_terminology() -> None:
    """Some of the terms are not in Slicer's own lists."""
    path = locations.RESOURCES / "Terminology" / "MultiModalSeg.term.json"
    slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(path))


def load_segmentation(path: Path, name: str) -> Any:
    load_terminology()
    segmentation = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path), False, name)
    if segmentation is None:
        raise OSError(f"Slicer could not read the result {path}")
    # Without a file of its own it counts as unsaved, and is not saved into a folder about to be removed.
    slicer.mrmlScene.RemoveNode(segmentation.GetStorageNode())
    surfaces.use_smooth_surfaces(segmentation)
    return add_segmentation(segmentation, name)


def add_segmentation(segmentation: Any, name: str) -> Any:
    scene = slicer.mrmlScene
    segmentation.SetName("")  # or it would be its own namesake
    segmentation.SetName(scene.GenerateUniqueName(name))
    if not scene.IsNodePresent(segmentation):
        scene.AddNode(segmentation)
    segmentation.CreateDefaultDisplayNodes()
    segmentation.GetDisplayNode().SetOpacity2DFill(0.35)
    return segmentation


def add_result(path: Path, name: str, task: Task, report: "SegmentedCase") -> Any:
    """`report` is the worker's account of one case; the segmentation lies in world coordinates."""
    segmentation = load_segmentation(path, name)
    record_origin(segmentation, task)
    surfaces.see_through_outer_structures(segmentation, task)
    name = segmentation.GetName()
    heading = f"{name} (model: {' + '.join(report.models)}; device: {report.device})"
    scans = ", ".join(
        f"{report.inputs[item.name]} as {item.title}" for item in task.inputs if item.name in report.inputs
    )
    notes = [*report.notes, Note(f"Used {scans}.")]
    segmentation.SetAttribute(_SUMMARY, json.dumps([heading, *as_stored(notes)]))
    table = add_table(f"{name} volumes", _volume_columns(report))
    segmentation.SetNodeReferenceID(_VOLUMES_TABLE, table.GetID())
    return segmentation


def _volume_columns(report: "SegmentedCase") -> dict[str, list[str] | list[float]]:
    """The volumes stay numbers, for export and plots; what qualifies them has columns of its own."""
    columns: dict[str, list[str] | list[float]] = {
        "Structure": [row.title for row in report.volumes],
        "ml, before edits": [round(row.ml, 2) for row in report.volumes],
    }
    bounds = [AT_LEAST if row.at_least else "" for row in report.volumes]
    warnings = [
        " ".join(note.cause for note in report.notes if note.is_warning and note.subject == row.structure)
        for row in report.volumes
    ]
    return columns | {"Bound": bounds, "Warning": warnings} if any(bounds + warnings) else columns


def add_mask(path: Path, name: str, result: Any) -> Any:
    mask = load_segmentation(path, name)
    draw_as_outline(mask)
    result.SetNodeReferenceID(_MASK, mask.GetID())
    return mask


def draw_as_outline(segmentation: Any) -> None:
    segmentation.GetDisplayNode().SetVisibility2DFill(False)
    segmentation.GetDisplayNode().SetSliceIntersectionThickness(2)


def attach(segmentation: Any, volume: Any, *, edit_on_its_grid: bool = True) -> None:
    """Make the volume the one to edit against, and file the result beside it."""
    if edit_on_its_grid:
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    else:
        segmentation.SetNodeReferenceID(segmentation.GetReferenceImageGeometryReferenceRole(), volume.GetID())
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(volume):
        for node in filter(None, (segmentation, volumes_table(segmentation))):
            hierarchy.CreateItem(hierarchy.GetItemParent(item), node)


def place(segmentation: Any, scan: Export) -> None:
    if scan.node_in_scene is not None:
        follow(segmentation, scan)
        attach(segmentation, scan.node, edit_on_its_grid=_can_follow(scan))


def follow(node: Any, scan: Export) -> None:
    """Put a result under its scan's transform, voxel on voxel even if the scan has moved meanwhile."""
    if _can_follow(scan):
        to_local = world_to_local(scan)
        if not np.allclose(to_local, np.eye(4), atol=1e-9):
            node.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(to_local))
        node.SetAndObserveTransformNodeID(scan.node.GetTransformNodeID())


def world_to_local(scan: Export) -> geometry.Matrix:
    """From the world that the worker saw to the coordinates of the labels that `place` has placed."""
    if not _can_follow(scan):
        return np.eye(4)
    return geometry.ijk_to_local(scan.node) @ np.linalg.inv(scan.grid.ijk_to_ras)


def show_only(segmentation: Any) -> None:
    """Hides other results, which are drawn over any scan, and labels from files, such as a case's `_seg`.

    A segmentation that the user is drawing stays on show.
    """
    for other in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if other.GetAttribute(_SUMMARY):
            for node in filter(None, (other, other.GetNodeReference(_MASK))):
                node.SetDisplayVisibility(other is segmentation)
        elif (storage := other.GetStorageNode()) and storage.GetFileName():
            other.SetDisplayVisibility(False)
    views.hide_label_maps()


def show_result(segmentation: Any, volume: Any, centre_lps_mm: Sequence[float] | None) -> None:
    show_only(segmentation)
    editor = _editor()
    edited = editor.GetSegmentationNode()
    # Work on a segmentation of the user's own, or with a tool in hand, is not taken away.
    if edited is None or (edited.GetAttribute(_SUMMARY) and not editor.GetActiveEffectName()):
        give_to_editor(segmentation)
    if volume is not None:
        views.show_volume(volume)
    views.show_uncertainty(segmentation.GetNodeReference(UNCERTAINTY))
    if centre_lps_mm is not None:
        left, posterior, superior = centre_lps_mm
        views.centre_slices((-left, -posterior, superior))


def give_to_editor(segmentation: Any) -> None:
    """Left to itself, Segment Editor opens on the scene's first segmentation, which may be hidden."""
    editor, role = _editor(), segmentation.GetReferenceImageGeometryReferenceRole()
    editor.SetAndObserveSegmentationNode(segmentation)
    editor.SetAndObserveSourceVolumeNode(segmentation.GetNodeReference(role))


def notes(segmentation: Any) -> list[Note]:
    """What the user should know about the result, and last what made it."""
    heading, *others = json.loads(segmentation.GetAttribute(_SUMMARY) or '[""]')
    made = re.search(r"\(model: (.*)\)$", heading)
    return from_stored([*others, f"Model: {made[1]}."] if made else others)


def volume_rows(segmentation: Any) -> list[tuple[str, float, str, str]]:
    """Each structure's title, ml, bound and warning; none if the user has deleted the table."""
    node = volumes_table(segmentation)
    columns = node.GetNumberOfColumns() if node else 0
    rows = []
    for row in range(node.GetNumberOfRows() if columns > 1 else 0):
        bound, warning = (node.GetCellText(row, 2), node.GetCellText(row, 3)) if columns > 3 else ("", "")
        rows.append((node.GetCellText(row, 0), node.GetTable().GetValue(row, 1).ToDouble(), bound, warning))
    return rows


def volumes_table(segmentation: Any) -> Any:
    return segmentation.GetNodeReference(_VOLUMES_TABLE)


def _editor() -> Any:
    """The node in which the Segment Editor module keeps its choices."""
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    if editor is None:
        editor = slicer.vtkMRMLSegmentEditorNode()
        editor.SetSingletonTag("SegmentEditor")
        editor = slicer.mrmlScene.AddNode(editor)
    return editor


def _can_follow(scan: Export) -> bool:
    return scan.node_in_scene is not None and scan.resampling is None and not scan.is_stale
