"""Points the slice views at a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer

from . import geometry, segment_voxels
from .studies import UNCERTAINTY


def show_volume(volume: Any, refit: bool = True) -> None:
    """Keeps the user's zoom if the volume is already on show, or if it need not `refit`."""
    following = _ordinary_views()
    if any(node.GetBackgroundVolumeID() != volume.GetID() for node in following):
        for node in following:
            node.SetBackgroundVolumeID(volume.GetID())
        if refit:
            show_uncertainty(None)
            slicer.app.applicationLogic().FitSliceToAll(True)


def turn_to_slices(volume: Any) -> None:
    """A cine lies obliquely in the body, and other planes through its thick slices show little."""
    names = {node.GetLayoutName() for node in _ordinary_views()}
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        if view.GetLayoutName() in names:
            view.RotateToVolumePlane(volume)
    slicer.app.applicationLogic().FitSliceToAll(True)


def is_on_show(volume: Any) -> bool:
    return volume_on_show() is volume


def volume_on_show() -> Any:
    volumes = (node.GetBackgroundVolumeID() for node in _ordinary_views()[:1])
    return next(map(slicer.mrmlScene.GetNodeByID, filter(None, volumes)), None)


def hide_label_maps() -> None:
    """Add Data puts a case's `_seg` on show, opaque, where it would pass for the result or hide the scan."""
    for node in _ordinary_views():
        node.SetLabelVolumeID(None)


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


def centre_on_labels(segmentation: Any) -> None:
    from MultiModalSegLib.measures.volumes import centre_of_finding_lps_mm  # SciPy would slow Slicer's start

    masks = segment_voxels.masks_of(segmentation).values()
    largest = max(masks, key=lambda mask: np.count_nonzero(mask.voxels_zyx), default=None)
    if largest and (centre := centre_of_finding_lps_mm(largest)):
        centre_slices(geometry.lps_to_world(segmentation, centre))


def show_new_region(region: Any, volume: Any) -> None:
    """It starts as the middle of the scan, with its handles in sight in every slice view."""
    bounds = [0.0] * 6
    volume.GetRASBounds(bounds)
    sides = np.reshape(bounds, (3, 2))
    region.SetCenter(*sides.mean(axis=1))
    region.SetSize(*(np.ptp(sides, axis=1) / 2))
    region.CreateDefaultDisplayNodes()
    region.GetDisplayNode().SetFillVisibility(False)  # it would hide the scan
    show_volume(volume)
    centre_slices(sides.mean(axis=1).tolist())
