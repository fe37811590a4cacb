"""Writes segmentation and label map nodes to files, in world coordinates, leaving the nodes untouched."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
import vtk

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import as_path

from . import export, geometry
from .segment_voxels import LABEL_MAP

SEGMENTATION_CLASS = "vtkMRMLSegmentationNode"
LABEL_CLASSES = (SEGMENTATION_CLASS, export.LABEL_MAP_CLASS)


@dataclass(frozen=True)
class LabelExport:
    """A node's labels as they were when the run began, and the file that they go to."""

    node: Any
    path: Path
    write: Callable[[], Iterator[float]]
    copy: Any = None  # of a segmentation, in no scene


def plan_labels(
    node: Any, folder: Path, *, merged: bool = False, whole: bool = False, frame: Any = None
) -> LabelExport:
    """`folder` is for this node alone. The options are for segmentations.

    Args:
        merged: Put overlapping segments into one layer.
        whole: Keep the whole grid of its scan, not only the box around the labels.
        frame: A node in whose own coordinates to write them, if its transforms are linear.
    """
    folder.mkdir()
    if not node.IsA(SEGMENTATION_CLASS):
        # The end of a label map's name, such as "_seg", is evidence of its convention.
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", node.GetName() or "labels")[-60:]
        planned = export.plan_label_map(node, folder / f"{stem}.nrrd")
        return LabelExport(node, planned.path, lambda: export.write_exports([planned]))
    if not node.GetSegmentation().GetNumberOfSegments():
        raise InputError(f"'{node.GetName()}' has no segments. Choose another segmentation.")
    copy, path = _copy_in_world(node, frame), as_path(folder / f"{folder.name}.seg.nrrd", node.GetName())

    def write() -> Iterator[float]:
        if merged:
            copy.GetSegmentation().CollapseBinaryLabelmaps(True)
        storage = slicer.vtkMRMLSegmentationStorageNode()
        storage.SetFileName(str(path))
        storage.SetUseCompression(False)
        storage.SetCropToMinimumExtent(not whole)
        if not storage.WriteData(copy):
            raise OSError(f"Slicer could not write '{node.GetName()}'")
        yield 1.0

    return LabelExport(node, path, write, copy)


def _copy_in_world(node: Any, frame: Any) -> Any:
    copy = slicer.vtkMRMLSegmentationNode()
    segments = copy.GetSegmentation()
    segments.DeepCopy(node.GetSegmentation())
    if not segments.CreateRepresentation(LABEL_MAP):
        raise InputError(f"'{node.GetName()}' cannot be turned into voxels. Check it in Segmentations.")
    segments.SetSourceRepresentationName(LABEL_MAP)
    segments.InvalidateNonSourceRepresentations()
    parent, to_world = node.GetParentTransformNode(), geometry.local_to_world(node)
    is_framed = frame is not None and geometry.local_to_world(frame) is not None
    target = frame.GetParentTransformNode() if is_framed else None
    if parent is not target:
        if to_world is not None and not geometry.is_rectangular(to_world @ _voxel_axes(segments)):
            raise InputError(f"The transform of '{node.GetName()}' shears its voxels. Remove the transform.")
        to_target = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parent, target, to_target)
        copy.ApplyTransform(to_target)
    return copy


def _voxel_axes(segments: Any) -> geometry.Matrix:
    matrix = vtk.vtkMatrix4x4()
    segments.GetNthSegment(0).GetRepresentation(LABEL_MAP).GetImageToWorldMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)
