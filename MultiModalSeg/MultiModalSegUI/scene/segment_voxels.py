"""The voxels of a segmentation node's segments."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray
from vtk.util.numpy_support import vtk_to_numpy

from MultiModalSegLib.data.volume import bounding_box

LABEL_MAP = "Binary labelmap"


def fingerprint(node: Any) -> str:
    """It changes with any voxel of any segment, but not when the node is saved, loaded or moved whole."""
    masks = sorted(_masks(node), key=lambda mask: mask[0])
    digest = hashlib.sha256()
    for key, corner_zyx, mask in masks:
        digest.update(ascii((key, (corner_zyx - masks[0][1]).tolist(), mask.shape)).encode())
        digest.update(np.packbits(mask).data)
    return digest.hexdigest()[:16]


def _masks(node: Any) -> Iterator[tuple[str, NDArray[Any], NDArray[Any]]]:
    """Each filled segment's ID, the index of its box's first voxel, and its mask within that box."""
    segments, labelled = node.GetSegmentation(), {}
    for key in segments.GetSegmentIDs():
        segment = segments.GetSegment(key)
        image = segment.GetRepresentation(LABEL_MAP)
        if image is None or image.IsEmpty() or image.GetPointData().GetScalars() is None:
            continue
        if image not in labelled:
            labelled[image] = _labelled_part(image)
        corner_zyx, voxels = labelled[image]
        mask = voxels == segment.GetLabelValue()
        if box := bounding_box(mask):
            yield key, corner_zyx + [part.start for part in box], mask[box]


def _labelled_part(image: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    box = bounding_box(voxels) or (slice(0, 1),) * 3
    return np.add(image.GetExtent()[4::-2], [part.start for part in box]), voxels[box]


def content_events() -> tuple[int, ...]:
    """What a segmentation node sends when its voxels, its segments or its place change."""
    kind = slicer.vtkSegmentation
    return (
        kind.SourceRepresentationModified,
        kind.SegmentAdded,
        kind.SegmentRemoved,
        kind.SegmentModified,
        slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    )
