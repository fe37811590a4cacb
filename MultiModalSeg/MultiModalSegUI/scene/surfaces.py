"""A result in the 3D views."""

from itertools import permutations
from typing import Any

import numpy as np
import slicer

from MultiModalSegLib.data.task import Task

from .geometry import labelled_box_ras

CLOSED_SURFACE = "Closed surface"
_OUTER_OPACITY = 0.25
_SMALLEST_RADIUS_MM = 30  # a speck is not blown up to fill the view


def use_smooth_surfaces(segmentation: Any) -> None:
    segmentation.GetSegmentation().SetConversionParameter("Conversion method", "1")


def see_through_outer_structures(segmentation: Any, task: Task) -> None:
    """Where one region lies within another, as a tumour's core does, the rest would hide it."""
    for inner, outer in permutations((set(region.structures) for region in task.regions), 2):
        for name in outer - inner if inner < outer else ():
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
    box = labelled_box_ras(segmentation)  # The node's own bounds are those of the whole scan.
    if box is not None:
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
