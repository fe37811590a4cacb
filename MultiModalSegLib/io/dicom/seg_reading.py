"""Reading a DICOM Segmentation, whether binary, fractional or a label map. It needs no source series."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from MultiModalSegLib.data.segments import Segment, Segments, segments_of_masks
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.dicom import derived
from MultiModalSegLib.io.dicom.headers import frame_tags, reading
from MultiModalSegLib.io.images import require_within_limit
from MultiModalSegLib.io.provenance import ALGORITHM_NAME, ALGORITHM_TYPE, INTACT
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.spatial.grids import offset_in

_OFF_VOXELS = 0.15  # positions are stored rounded
_SAME_PLANE_MM = 0.01


def read_seg(path: Path) -> Segments:
    dataset = derived.read_dataset(path)
    with reading(path):
        count, shape_yx = int(dataset.get("NumberOfFrames") or 1), (dataset.Rows, dataset.Columns)
        require_within_limit(count * math.prod(shape_yx), path)
        grid, starts = _placed([frame_tags(dataset, index) for index in range(count)], shape_yx, path)
        require_within_limit(math.prod(grid.shape_zyx), path)
        frames = dataset.pixel_array.reshape(count, *shape_yx)
        is_label_map = dataset.SegmentationType == "LABELMAP"
        owners = np.array([] if is_label_map else [_owner(dataset, index) for index in range(count)])
        least = dataset.MaximumFractionalValue / 2 if dataset.SegmentationType == "FRACTIONAL" else 1
        background = dataset.get("PixelPaddingValue", 0) if is_label_map else 0
        listed = [one for one in dataset.SegmentSequence if one.SegmentNumber not in (0, background)]
        tags = {
            tag: {one.get(tag.removeprefix("DICOM.")) or "" for one in listed}
            for tag in (ALGORITHM_TYPE, ALGORITHM_NAME)
        }
        header = derived.header_of(dataset, tags)
        header[derived.FRAME_OF_REFERENCE] = str(dataset.get(derived.FRAME_OF_REFERENCE, ""))
        segments = list(map(_segment, listed))
        for whole in derived.stored_grids(header):
            start = offset_in(grid, whole)
            if start is not None and header[INTACT] == "yes":
                grid, starts = whole, starts + start

    def mask(number: int) -> Volume:
        voxels = np.zeros(grid.shape_zyx, bool)
        for index in range(count) if is_label_map else np.flatnonzero(owners == number):
            plane, top, left = starts[index]
            pixels = frames[index] == number if is_label_map else frames[index] >= least
            voxels[plane, top : top + shape_yx[0], left : left + shape_yx[1]] |= pixels
        return Volume(voxels, grid)

    return segments_of_masks(path, grid, ((one, mask(one.values[0])) for one in segments), header)


def _placed(
    frames: Sequence[Mapping[str, Any]], shape_yx: tuple[int, int], path: Path
) -> tuple[Grid, np.ndarray]:
    """A grid that holds all the frames, with an empty slice at each end, and the first voxel of each."""
    needed = {"ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"}
    remedy = "Export the segmentation of one 3D scan."
    require(all(needed <= one.keys() for one in frames), f"{path} does not say where its frames lie.", remedy)
    positions, cosines = (
        np.array([one[f"Image{name}Patient"] for one in frames], float)
        for name in ("Position", "Orientation")
    )
    require(np.allclose(cosines, cosines[0], atol=1e-3), f"The frames of {path} are not parallel.", remedy)
    along, down = cosines[0].reshape(2, 3)
    axes = np.array([np.cross(along, down), down, along])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    offsets_mm = (positions - positions[0]) @ axes.T
    steps_mm = np.array(
        [_slice_spacing(offsets_mm[:, 0], frames[0], path), *frames[0]["PixelSpacing"]], float
    )
    starts = np.rint(offsets_mm / steps_mm).astype(int)  # a tilted gantry's frames go to the nearest pixel
    matrix, first = np.eye(4), starts.min(axis=0) - (1, 0, 0)
    matrix[:3, :3], matrix[:3, 3] = axes.T * steps_mm, positions[0]
    box = tuple(map(slice, first, np.add(starts.max(axis=0), (2, *shape_yx))))
    return Grid((1, *shape_yx), matrix).cropped(box), starts - first


def _slice_spacing(heights_mm: np.ndarray, tags: Mapping[str, Any], path: Path) -> float:
    """Empty frames are left out, so the gaps alone may not show it. A thickness may leave gaps or overlap."""
    gaps = np.diff(np.sort(heights_mm))
    gaps = gaps[gaps > _SAME_PLANE_MM]
    spacing, thickness = (
        abs(float(tags.get(name) or 0)) for name in ("SpacingBetweenSlices", "SliceThickness")
    )
    smallest = float(gaps.min()) if len(gaps) else 0
    for step in filter(None, (spacing, *((smallest, thickness) if len(gaps) > 1 else (thickness, smallest)))):
        planes = np.rint(gaps / step)
        fitted = gaps.sum() / planes.sum() if planes.any() else step
        if (
            planes.all()
            and np.abs([*(gaps / step - planes), *np.cumsum(gaps / fitted - planes)]).max(initial=0)
            < _OFF_VOXELS
        ):
            return float(fitted)
    raise InputError(f"The frames of {path} are unevenly spaced.", "Export it from an evenly spaced scan.")


def _owner(dataset: pydicom.Dataset, frame: int) -> int:
    groups = [
        dataset.PerFrameFunctionalGroupsSequence[frame],
        *dataset.get("SharedFunctionalGroupsSequence", ()),
    ]
    named = [one for group in groups for one in group.get("SegmentIdentificationSequence") or ()]
    return int(named[0].ReferencedSegmentNumber)


def _segment(described: pydicom.Dataset) -> Segment:
    from highdicom.color import CIELabColor

    number, lab = int(described.SegmentNumber), described.get("RecommendedDisplayCIELabValue")
    term = derived.term_in(
        described, "SegmentedPropertyTypeCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"
    )
    colour = tuple(map(int, CIELabColor.from_dicom_value(lab).to_rgb(clip=True))) if lab else ()
    return Segment((number,), str(described.get("SegmentLabel") or ""), 0, term, str(number), colour)
