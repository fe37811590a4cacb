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
from . import figures, geometry, segment_voxels, sequences, set_aside, surfaces, views
from .export import Export
from .result import record_task, source_volume
from .stored_notes import as_stored, from_stored
from .studies import UNCERTAINTY

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.results import SegmentedCase

_SUMMARY = "MultiModalSeg.Summary"
_MASK = "MultiModalSeg.Mask"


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
    from MultiModalSegLib.io.images import read_header  # SimpleITK would slow Slicer's start

    segmentation = load_segmentation(path, name)
    if grid := read_header(path).grid:  # Slicer keeps only the box around the labels
        segment_voxels.set_reference_grid(segmentation, grid)
    record_task(segmentation, task)
    set_aside.record_left_out(segmentation, task, report.left_out)
    surfaces.see_through_outer_structures(segmentation, task)
    name = segmentation.GetName()
    heading = f"{name} (model: {' + '.join(report.models)}; device: {report.device})"
    scans = ", ".join(
        f"{report.inputs[item.name]} as {item.title}" for item in task.inputs if item.name in report.inputs
    )
    follow_edits = report.function.notes if report.function else ()  # so they stay with the figures
    notes = [*(note for note in report.notes if note not in follow_edits), Note(f"Used {scans}.")]
    segmentation.SetAttribute(_SUMMARY, json.dumps([heading, *as_stored(notes)]))
    return segmentation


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
        hierarchy.CreateItem(hierarchy.GetItemParent(item), segmentation)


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
        if other.GetAttribute(_SUMMARY) or other is segmentation:
            for node in filter(None, (other, other.GetNodeReference(_MASK))):
                node.SetDisplayVisibility(other is segmentation)
        elif figures.table_of(other) or ((storage := other.GetStorageNode()) and storage.GetFileName()):
            other.SetDisplayVisibility(False)
    views.hide_label_maps()


def show_result(segmentation: Any, volume: Any, centre_lps_mm: Sequence[float] | None) -> None:
    show_only(segmentation)
    edited = editor().GetSegmentationNode()
    # Work on a segmentation of the user's own, or with a tool in hand, is not taken away.
    if edited is None or (edited.GetAttribute(_SUMMARY) and not editor().GetActiveEffectName()):
        give_to_editor(segmentation)
    if volume is not None:
        views.show_volume(volume)
        if sequences.items(segmentation):
            views.turn_to_slices(volume)
    views.show_uncertainty(segmentation.GetNodeReference(UNCERTAINTY))
    if centre_lps_mm is not None:
        views.centre_slices(geometry.flipped(centre_lps_mm))


def give_to_editor(segmentation: Any) -> None:
    """Left to itself, Segment Editor opens on the scene's first segmentation, which may be hidden."""
    editor().SetAndObserveSegmentationNode(segmentation)
    editor().SetAndObserveSourceVolumeNode(source_volume(segmentation))


def open_editor(segmentation: Any, scan: Any, segment: str = "") -> None:
    """The scan and the segment are set last, since the editor chooses its own for a new segmentation."""
    give_to_editor(segmentation)
    show_only(segmentation)
    if scan:
        views.show_volume(scan)
    slicer.util.selectModule("SegmentEditor")
    if scan:
        editor().SetAndObserveSourceVolumeNode(scan)
    if segment:
        editor().SetSelectedSegmentID(segment)


def notes(segmentation: Any) -> list[Note]:
    """What the user should know about the result, and last what made it."""
    made = re.search(r"\(model: (.*)\)$", _summary(segmentation)[0])
    return run_notes(segmentation) + ([Note(f"Model: {made[1]}.")] if made else [])


def run_notes(segmentation: Any) -> list[Note]:
    return from_stored(_summary(segmentation)[1:])


def withdraw_note(segmentation: Any, note: Note) -> None:
    kept = as_stored(other for other in run_notes(segmentation) if other != note)
    segmentation.SetAttribute(_SUMMARY, json.dumps([_summary(segmentation)[0], *kept]))


def _summary(segmentation: Any) -> list[Any]:
    """A heading, then the notes."""
    return list(json.loads(segmentation.GetAttribute(_SUMMARY) or '[""]'))


def editor() -> Any:
    """The node in which the Segment Editor module keeps its choices."""
    node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    if node is None:
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag("SegmentEditor")
        node = slicer.mrmlScene.AddNode(node)
    return node


def _can_follow(scan: Export) -> bool:
    return scan.node_in_scene is not None and scan.resampling is None and not scan.is_stale
