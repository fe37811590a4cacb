"""A result in the 3D views."""

from typing import Any

import numpy as np
import slicer

from MultiModalSegLib.data.task import Task

from . import sequences
from .geometry import labelled_box_ras

CLOSED_SURFACE = "Closed surface"
_OUTER_OPACITY = 0.25
_USUAL_VOXEL_MM = 1.5  # the size of voxel for which Slicer's default smoothing is enough
_SMALLEST_RADIUS_MM = 30  # a speck is not blown up to fill the view


def use_smooth_surfaces(segmentation: Any) -> None:
    """Slicer's smoothing counts in voxels, and leaves terraces on a fine scan. This one counts in mm."""
    segments = segmentation.GetSegmentation()
    segments.SetConversionParameter("Conversion method", "1")  # surface nets, the faster of the two
    if segments.GetNumberOfLayers():
        voxel_mm = min(segments.GetLayerDataObject(0).GetSpacing())
        # Slicer's pass band is 10 ** (-4 * factor), and goes with the square of the smoothed length.
        factor = 0.5 + np.log10(_USUAL_VOXEL_MM / voxel_mm) / 2
        segments.SetConversionParameter("Smoothing factor", f"{np.clip(factor, 0.5, 1):.2f}")


def see_through_outer_structures(segmentation: Any, task: Task) -> None:
    for name in task.outer_names(task.structure_names):
        if segmentation.GetSegmentation().GetSegment(name):
            segmentation.GetDisplayNode().SetSegmentOpacity3D(name, _OUTER_OPACITY)


def is_shown_in_3d(segmentation: Any) -> bool:
    has_surface = segmentation.GetSegmentation().ContainsRepresentation(CLOSED_SURFACE)
    return bool(has_surface and segmentation.GetDisplayNode().GetVisibility3D())


def show_in_3d(segmentation: Any, shown: bool) -> None:
    """Surfaces are built on request only, as they take longer than the rest of loading a result."""
    segmentation.GetDisplayNode().SetVisibility3D(shown)
    if not shown:
        return
    segmentation.CreateClosedSurfaceRepresentation()
    for phase in sequences.items(segmentation):
        phase.GetSegmentation().CreateRepresentation(CLOSED_SURFACE)
    box = labelled_box_ras(segmentation)  # The node's own bounds are those of the whole scan.
    if box is not None:
        for view in slicer.util.getNodesByClass("vtkMRMLViewNode"):
            view.InvokeEvent(view.ResetFocalPointRequestedEvent)  # or its frame would cut through the result
        radius_mm = max(float(np.linalg.norm(box[1] - box[0])) / 2, _SMALLEST_RADIUS_MM)
        for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            _frame(camera, box.mean(axis=0), radius_mm)


def _frame(camera: Any, centre_ras: Any, radius_mm: float) -> None:
    """Keeps the direction from which the user looks."""
    backwards = np.subtract(camera.GetPosition(), camera.GetFocalPoint())
    distance_mm = radius_mm / np.sin(np.radians(camera.GetViewAngle() / 2))
    camera.SetPosition(*(centre_ras + backwards * distance_mm / np.linalg.norm(backwards)))
    camera.SetFocalPoint(*centre_ras)
    camera.SetParallelScale(radius_mm)
    camera.ResetClippingRange()
