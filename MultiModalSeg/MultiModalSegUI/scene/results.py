"""Brings a result into the scene, always as new nodes, so that nothing the user edited is overwritten."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from .. import locations
from . import geometry, views
from .export import Export

_SUMMARY = "MultiModalSeg.Summary"
_VOLUMES_TABLE = "MultiModalSeg.Volumes"


def load_terminology() -> None:
    """Some of the terms are not in Slicer's own lists."""
    path = locations.RESOURCES / "Terminology" / "MultiModalSeg.term.json"
    slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(path))


def add_result(path: Path, name: str, report: Mapping[str, Any]) -> Any:
    """`report` is the worker's account of one case; the segmentation lies in world coordinates."""
    load_terminology()
    scene = slicer.mrmlScene
    name = scene.GenerateUniqueName(name)
    segmentation = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path), False, name)
    if segmentation is None:
        raise OSError(f"Slicer could not read the result {path}")
    segmentation.SetName(name)
    # Without a file of its own it counts as unsaved, and is not saved into a folder about to be removed.
    scene.RemoveNode(segmentation.GetStorageNode())
    segmentation.CreateDefaultDisplayNodes()
    segmentation.GetDisplayNode().SetOpacity2DFill(0.35)
    heading = f"{name} (model: {' + '.join(report['models'])}; device: {report['device']})"
    lines = dict.fromkeys([heading, *report["notes"]])
    segmentation.SetAttribute(_SUMMARY, json.dumps(list(lines)))
    table = _add_table(f"{name} volumes", report["volumes"])
    segmentation.SetNodeReferenceID(_VOLUMES_TABLE, table.GetID())
    return segmentation


def attach(segmentation: Any, volume: Any, *, edit_on_its_grid: bool = True) -> None:
    """Make the volume the one to edit against, and file the result beside it."""
    if edit_on_its_grid:
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    else:
        segmentation.SetNodeReferenceID(segmentation.GetReferenceImageGeometryReferenceRole(), volume.GetID())
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if item := hierarchy.GetItemByDataNode(volume):
        for node in (segmentation, volumes_table(segmentation)):
            hierarchy.CreateItem(hierarchy.GetItemParent(item), node)


def follow_volume(segmentation: Any, export: Export) -> None:
    """Put the result under the volume's transform, voxel on voxel even if the volume has moved meanwhile."""
    to_local = geometry.ijk_to_local(export.volume) @ np.linalg.inv(export.grid.ijk_to_ras)
    if not np.allclose(to_local, np.eye(4), atol=1e-9):
        segmentation.ApplyTransformMatrix(slicer.util.vtkMatrixFromArray(to_local))
    segmentation.SetAndObserveTransformNodeID(export.volume.GetTransformNodeID())


def show_result(segmentation: Any, volume: Any, centre_lps_mm: Sequence[float] | None) -> None:
    """Earlier results are hidden, as they would be drawn over this scan even if made from another."""
    for other in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if other.GetAttribute(_SUMMARY):
            other.SetDisplayVisibility(other is segmentation)
    if volume is not None:
        views.show_volume(volume)
    if centre_lps_mm is not None:
        left, posterior, superior = centre_lps_mm
        views.centre_slices((-left, -posterior, superior))


def summary(segmentation: Any) -> str:
    return "\n".join(json.loads(segmentation.GetAttribute(_SUMMARY) or "[]"))


def volumes_table(segmentation: Any) -> Any:
    return segmentation.GetNodeReference(_VOLUMES_TABLE)


def _add_table(name: str, rows: Sequence[Mapping[str, Any]]) -> Any:
    titles, volumes_ml = vtk.vtkStringArray(), vtk.vtkDoubleArray()
    titles.SetName("Structure")
    volumes_ml.SetName("ml, before edits")
    for row in rows:
        if row["ml"] is not None:
            titles.InsertNextValue(row["title"])
            volumes_ml.InsertNextValue(round(row["ml"], 2))
    table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", name)
    table.AddColumn(titles)
    table.AddColumn(volumes_ml)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table
