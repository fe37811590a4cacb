"""The voxels of a segmentation node's segments, in the node's own coordinates."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.messages import require
from MultiModalSegLib.spatial.grids import offset_in

from .geometry import FLIP_LPS_RAS

LABEL_MAP = "Binary labelmap"
_REFERENCE = "Reference image geometry"
_ZYX = [2, 1, 0, 3]  # reorders a matrix's columns between Slicer's indices and an array's, either way


def require_voxels(node: Any) -> None:
    require(
        node.GetSegmentation().GetSourceRepresentationName() == LABEL_MAP,
        f"'{node.GetName()}' is stored as surfaces or contours.",
        "Open it in Segment Editor first, which turns it into voxels.",
    )


def masks_of(node: Any) -> dict[str, Volume]:
    """By segment ID, each cut down to its own voxels. Empty segments are left out."""
    segments, layers, masks = node.GetSegmentation(), {}, {}
    for key in segments.GetSegmentIDs():
        segment = segments.GetSegment(key)
        image = segment.GetRepresentation(LABEL_MAP)
        if not (layer := layer_of(image)):
            continue
        if image not in layers:
            layers[image] = layer.cropped(bounding_box(layer.voxels_zyx) or (slice(0, 1),) * 3)
        mask = layers[image].voxels_zyx == segment.GetLabelValue()
        if box := bounding_box(mask):
            masks[key] = Volume(mask, layers[image].grid).cropped(box)
    return masks


def layer_of(image: Any) -> Volume | None:
    """A layer's own voxels, not a copy. None if it has no extent."""
    if image is None or image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return None
    grid = _grid_of(image)
    return Volume(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape_zyx), grid)


def fill_layer(image: Any, voxels: Volume) -> None:
    """Replace a layer's voxels and extent. It keeps its origin, which the other layers share, if it can."""
    start = offset_in(voxels.grid, _lattice_of(image))
    filled = _image_on(voxels.grid if start is None else _lattice_of(image))
    if start is not None:
        ends = np.column_stack([start, start + voxels.grid.shape_zyx - 1])
        filled.SetExtent(*ends[::-1].ravel().tolist())
    filled.GetPointData().SetScalars(numpy_to_vtk(voxels.voxels_zyx.ravel(), deep=True))
    image.ShallowCopy(filled)


def replace_masks(node: Any, masks: Mapping[str, Volume]) -> None:
    """Give the segments that lose voxels first, or Slicer takes the others for overlapping ones."""
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    for key, mask in masks.items():
        image = image_of(Volume(mask.voxels_zyx.astype(np.uint8), mask.grid))
        if not logic.SetBinaryLabelmapToSegment(image, node, key):
            raise RuntimeError(f"Slicer could not change the segment {key}")
        segment = node.GetSegmentation().GetSegment(key)
        logic.SetSegmentStatus(segment, logic.InProgress)  # as Segment Editor does


def image_of(labels: Volume) -> Any:
    image = _image_on(labels.grid)
    image.GetPointData().SetScalars(numpy_to_vtk(labels.voxels_zyx.ravel(), deep=True))
    return image


def reference_grid(node: Any) -> Grid | None:
    """Voxel 0 of the lattice that the node is edited on, which moves with it when a transform is hardened."""
    image = _reference_image(node)
    return _lattice_of(image) if image else None


def reference_field(node: Any) -> Grid | None:
    """All the voxels that the node is edited on."""
    image = _reference_image(node)
    return _grid_of(image) if image and not image.IsEmpty() else None


def _reference_image(node: Any) -> Any:
    text, image = node.GetSegmentation().GetConversionParameter(_REFERENCE), slicer.vtkOrientedImageData()
    is_known = text and slicer.vtkSegmentationConverter.DeserializeImageGeometry(text, image, False)
    return image if is_known else None


def set_reference_grid(node: Any, grid: Grid) -> None:
    text = slicer.vtkSegmentationConverter.SerializeImageGeometry(_image_on(grid))
    node.GetSegmentation().SetConversionParameter(_REFERENCE, text)


def fingerprint(node: Any) -> str:
    """It changes with any voxel or name of a segment, and with their place, but not by saving and loading."""
    segments, digest = node.GetSegmentation(), hashlib.sha256()
    digest.update(ascii([segments.GetSegment(key).GetName() for key in segments.GetSegmentIDs()]).encode())
    for key, mask in masks_of(node).items():
        corners = [[0.0] * 3, [0.0] * 3]
        for corner, index in zip(corners, (np.zeros(3), np.array(mask.grid.shape_zyx)), strict=True):
            node.TransformPointToWorld(mask.grid.to_lps_mm(index) * (-1, -1, 1), corner)
        digest.update(
            ascii((key, mask.grid.shape_zyx, np.rint(np.multiply(corners, 7)).astype(int).tolist())).encode()
        )
        digest.update(np.packbits(mask.voxels_zyx).data)
    return digest.hexdigest()[:16]


def tag_of(segment: Any, name: str) -> str:
    text = vtk.reference("")
    segment.GetTag(name, text)
    return str(text)


def stamp(node: Any) -> object:
    """A quick sign of a change to the voxels. Slicer sends no event when a segment is replaced by nothing."""
    segments = node.GetSegmentation()
    layers = map(segments.GetLayerDataObject, range(segments.GetNumberOfLayers()))
    return [layer and layer.GetMTime() for layer in layers]


def content_events() -> tuple[int, ...]:
    """What a segmentation node sends when its voxels, its segments or its place change."""
    kind = slicer.vtkSegmentation
    return (
        kind.SourceRepresentationModified,
        kind.SegmentAdded,
        kind.SegmentRemoved,
        kind.SegmentModified,
        slicer.vtkMRMLSegmentationNode.SegmentationChangedEvent,
        slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    )


def _image_on(grid: Grid) -> Any:
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(grid.shape_zyx[::-1])
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(FLIP_LPS_RAS @ grid.zyx_to_lps[:, _ZYX]))
    return image


def _lattice_of(image: Any) -> Grid:
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    return Grid((1, 1, 1), FLIP_LPS_RAS @ slicer.util.arrayFromVTKMatrix(matrix)[:, _ZYX])


def _grid_of(image: Any) -> Grid:
    extent = image.GetExtent()
    return _lattice_of(image).cropped(tuple(slice(extent[n], extent[n + 1] + 1) for n in (4, 2, 0)))
