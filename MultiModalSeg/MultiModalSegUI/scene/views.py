"""Points the slice and 3D views at a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from .studies import UNCERTAINTY

CLOSED_SURFACE = "Closed surface"


def show_volume(volume: Any) -> None:
    """Keeps the user's zoom if the volume is already on show."""
    following = _ordinary_views()
    if any(node.GetBackgroundVolumeID() != volume.GetID() for node in following):
        for node in following:
            node.SetBackgroundVolumeID(volume.GetID())
        show_uncertainty(None)
        slicer.app.applicationLogic().FitSliceToAll(True)


def show_uncertainty(volume: Any) -> None:
    """With no `volume`, a map on show is taken away; a foreground of the user's own stays."""
    for node in _ordinary_views():
        shown = node.GetForegroundVolumeID() and slicer.mrmlScene.GetNodeByID(node.GetForegroundVolumeID())
        if volume is not None:
            node.SetForegroundVolumeID(volume.GetID())
            node.SetForegroundOpacity(0.7)
        elif shown and shown.GetAttribute(UNCERTAINTY):
            node.SetForegroundVolumeID(None)


def _ordinary_views() -> list[Any]:
    composites = slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")
    return [node for node in composites if node.GetDoPropagateVolumeSelection()]  # not a comparison's


def add_slice_views_if_none(volume: Any) -> None:
    """Without its main window Slicer has none, and a scene saved then would open with no scan on show."""
    scene = slicer.mrmlScene
    if scene.GetFirstNodeByClass("vtkMRMLSliceNode"):
        return
    # Made by the layout logic, they bear the labels and colours that they will pass on to the user's views.
    layout = slicer.vtkMRMLLayoutLogic()
    layout.SetMRMLScene(scene)
    layout.GetLayoutNode().SetViewArrangement(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        logic.SetMRMLScene(scene)
        logic.SetSliceNode(view)
        logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
        logic.FitSliceToAll()


def centre_slices(point_ras: Sequence[float]) -> None:
    slice_node = slicer.vtkMRMLSliceNode
    slice_node.JumpAllSlices(slicer.mrmlScene, *point_ras, slice_node.CenteredJumpSlice)


def use_fast_surfaces(segmentation: Any) -> None:
    """Surface nets with their own smoothing build a heart in a third of the time of Slicer's default."""
    for parameter in ("Conversion method", "SurfaceNets smoothing"):
        segmentation.GetSegmentation().SetConversionParameter(parameter, "1")


def is_shown_in_3d(segmentation: Any) -> bool:
    has_surface = segmentation.GetSegmentation().ContainsRepresentation(CLOSED_SURFACE)
    return bool(has_surface and segmentation.GetDisplayNode().GetVisibility3D())


def show_in_3d(segmentation: Any, shown: bool) -> None:
    """Surfaces are built on request only, as they take longer than the rest of loading a result."""
    segmentation.GetDisplayNode().SetVisibility3D(shown)
    if not shown:
        return
    segmentation.CreateClosedSurfaceRepresentation()
    bounds = [0.0] * 6
    segmentation.GetRASBounds(bounds)
    if bounds[0] <= bounds[1]:
        centre = np.reshape(bounds, (3, 2)).mean(axis=1)
        for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            camera.SetPosition(*(centre + camera.GetPosition() - camera.GetFocalPoint()))
            camera.SetFocalPoint(*centre)
            camera.ResetClippingRange()
