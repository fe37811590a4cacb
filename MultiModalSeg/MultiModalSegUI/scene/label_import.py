"""Makes a segmentation of a label map volume, which Segment Editor cannot work on."""

from typing import Any

import slicer

from MultiModalSegLib.messages import InputError, require

from . import results
from .label_export import SEGMENTATION_CLASS
from .meanings import MOST_VALUES, segment_names


def as_segmentation(node: Any) -> Any:
    """The label map stays as it is. Its segments are named by value: a colour table's names would mislead."""
    if node.IsA(SEGMENTATION_CLASS):
        return node
    values, name = segment_names(node), node.GetName()
    require(values, f"'{name}' holds no labels.")
    require(
        len(values) < MOST_VALUES, f"'{name}' holds {MOST_VALUES} values or more.", "Choose a segmentation."
    )
    logic, scene = slicer.vtkSlicerSegmentationsModuleLogic, slicer.mrmlScene
    segmentation = results.add_segmentation(slicer.vtkMRMLSegmentationNode(), f"{name} segments")
    segmentation.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    if not logic.ImportLabelmapToSegmentationNode(node, segmentation):
        scene.RemoveNode(segmentation)
        raise InputError(f"Slicer could not make segments of '{name}'.")
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(node)
    # The label map gives the grid, but is no scan to edit against.
    segmentation.SetNodeReferenceID(segmentation.GetReferenceImageGeometryReferenceRole(), None)
    segments = segmentation.GetSegmentation()
    for segment in map(segments.GetSegment, segments.GetSegmentIDs()):
        segment.SetName(f"Segment_{segment.GetLabelValue()}")
        segment.RemoveTag(segment.GetTerminologyEntryTagName())
    return segmentation
