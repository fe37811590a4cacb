"""Reading the closed contours of an RT Structure Set as segments."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pydicom

from MultiModalSegLib.data.segments import Segment, Segments, segments_of_masks
from MultiModalSegLib.data.volume import Box, Grid, Volume
from MultiModalSegLib.io.dicom import derived
from MultiModalSegLib.io.dicom.headers import reading
from MultiModalSegLib.io.formats import WITHOUT_SCAN
from MultiModalSegLib.io.images import require_within_limit
from MultiModalSegLib.io.provenance import ALGORITHM_NAME, ALGORITHM_TYPE
from MultiModalSegLib.messages import require
from MultiModalSegLib.spatial.contours import mask_of

_OFF_PLANE = 0.15  # of the slice spacing
_SAME_PLANE_MM = 0.05
_FINEST_PIXEL_MM = 0.25
_MOST_PIXELS = 768  # along a side, where no scan gives the pixels' size


def read_rtstruct(path: Path, scan_grid: Grid | None) -> Segments:
    """Contours are filled on the grid that they were drawn on, if that is known, and else on a fine one."""
    dataset = derived.read_dataset(path)
    with reading(path):
        rois = dataset.StructureSetROISequence
        drawn = _closed_contours(dataset)
        frames = {str(roi.get("ReferencedFrameOfReferenceUID", "")) for roi in rois}
        tags = {ALGORITHM_TYPE: "ROIGenerationAlgorithm", ALGORITHM_NAME: "ROIGenerationDescription"}
        header = derived.header_of(
            dataset, {tag: {roi.get(name) or "" for roi in rois} for tag, name in tags.items()}
        )
        stored = derived.stored_grids(header)
        segments = _segments(dataset, drawn)
    require(len(frames) == 1, f"The structures in {path} lie on several scans.", "Export one scan's.")
    require(segments, f"{path} holds no closed contours.", "Check the file.")
    everything = [contour for contours in drawn.values() for contour in contours]
    known = [*stored, *(_slicings(scan_grid) if scan_grid else ())]
    drawn_on = next((one for one in known if _lie_in_slices(everything, one)), None)
    grid = drawn_on or _fine_grid(everything, path)
    if everything:  # they may reach beyond the scan
        box = _box(_indices(np.concatenate(everything), grid), margin=0)
        grid = grid.cropped(
            tuple(slice(min(p.start, 0), max(p.stop, n)) for p, n in zip(box, grid.shape_zyx, strict=True))
        )
    require_within_limit(math.prod(grid.shape_zyx), path)
    masks = (
        (segment, _filled(drawn.get(number, ()), grid, with_rim=bool(drawn_on)))
        for number, segment in segments.items()
    )
    header |= {derived.FRAME_OF_REFERENCE: frames.pop()} | ({} if drawn_on else {WITHOUT_SCAN: "yes"})
    return segments_of_masks(path, grid, masks, header)


def _closed_contours(dataset: pydicom.Dataset) -> dict[int, list[np.ndarray]]:
    """By structure. One that has only points or lines, such as an isocentre, has an empty list."""
    drawn = {}
    for roi in dataset.ROIContourSequence:
        if contours := roi.get("ContourSequence"):
            closed = (one for one in contours if one.ContourGeometricType.startswith("CLOSED"))
            texts = filter(None, dict.fromkeys(map(derived.contour_text, closed)))  # a repeat would be a hole
            drawn[int(roi.ReferencedROINumber)] = [
                np.array(t.split(b"\\"), float).reshape(-1, 3) for t in texts
            ]
    return drawn


def _segments(dataset: pydicom.Dataset, drawn: Mapping[int, Sequence[np.ndarray]]) -> dict[int, Segment]:
    modifiers = "SegmentedPropertyTypeModifierCodeSequence"
    terms = {
        int(one.ReferencedROINumber): derived.term_in(one, "RTROIIdentificationCodeSequence", modifiers)
        for one in dataset.RTROIObservationsSequence  # stored last, so a file that is cut short fails here
    }
    colours = {int(one.ReferencedROINumber): one.get("ROIDisplayColor") for one in dataset.ROIContourSequence}
    names = {int(roi.ROINumber): str(roi.get("ROIName") or "") for roi in dataset.StructureSetROISequence}
    volumes = [number for number in names if number not in drawn or drawn[number]]
    return {
        number: Segment(
            (value,),
            names[number],
            0,
            terms.get(number, ""),
            str(number),
            tuple(map(int, colours.get(number) or ())),
        )
        for value, number in enumerate(volumes, 1)
    }


def _slicings(grid: Grid) -> list[Grid]:
    """The same voxels with each axis first, since a converted scan may have been reordered."""
    return [
        Grid((grid.shape_zyx[a], grid.shape_zyx[b], grid.shape_zyx[c]), grid.zyx_to_lps[:, [a, b, c, 3]])
        for a, b, c in ((0, 1, 2), (1, 0, 2), (2, 0, 1))
    ]


def _indices(points_lps_mm: np.ndarray, grid: Grid) -> np.ndarray:
    return (points_lps_mm - grid.zyx_to_lps[:3, 3]) @ np.linalg.inv(grid.zyx_to_lps[:3, :3]).T


def _lie_in_slices(contours: Sequence[np.ndarray], grid: Grid) -> bool:
    """Whether each lies in a slice. Contours from thicker slices would leave every other one empty."""
    if not contours:
        return True
    heights = _indices(np.concatenate(contours), grid)[:, 0]
    gaps = np.diff(np.unique(np.rint(heights)))
    is_flat = all(np.ptp(_indices(one, grid)[:, 0]) < _OFF_PLANE for one in contours)
    return bool(
        is_flat
        and np.abs(heights - np.rint(heights)).max() < _OFF_PLANE
        and (len(gaps) < 2 or gaps.min() == 1)
    )


def _fine_grid(contours: Sequence[np.ndarray], path: Path) -> Grid:
    remedy = "Give the scan that they were drawn on."
    require(contours, f"{path} holds no closed contours.", "Check the file.")
    spread = np.concatenate([one - one.mean(axis=0) for one in contours])
    normal = np.linalg.eigh(spread.T @ spread).eigenvectors[:, 0]
    along = np.eye(3)[np.abs(normal).argmin()]
    along = along - (along @ normal) * normal
    along /= np.linalg.norm(along)
    axes = np.array([normal, np.cross(normal, along), along])
    heights = np.sort([one.mean(axis=0) @ normal for one in contours])
    gaps = np.diff(heights)[np.diff(heights) > _SAME_PLANE_MM]
    require(
        len(gaps),
        f"The contours in {path} lie in one slice, of unknown thickness.",
        remedy,
        option="scan",
        example="SCAN",
    )
    places = np.concatenate(contours) @ axes.T
    pixel_mm = max(_FINEST_PIXEL_MM, np.ptp(places[:, 1:], axis=0).max() / _MOST_PIXELS)
    steps_mm = np.array([gaps.sum() / np.rint(gaps / gaps.min()).sum(), pixel_mm, pixel_mm])
    matrix = np.eye(4)
    matrix[:3, :3] = axes.T * steps_mm
    # An empty rim. Half a pixel keeps straight contours off the centres.
    matrix[:3, 3] = (places.min(axis=0) - steps_mm * (1, 1.5, 1.5)) @ axes
    depth, height, width = (
        np.rint(np.ptp(places, axis=0) / steps_mm + np.array([3, 4, 4])).astype(int).tolist()
    )
    grid = Grid((depth, height, width), matrix)
    require(
        _lie_in_slices(contours, grid),
        f"The contours in {path} do not lie in evenly spaced, parallel slices.",
        "Export them from one evenly spaced scan.",
    )
    return grid


def _box(indices_zyx: np.ndarray, margin: int) -> Box:
    """The voxels that contours can fill."""
    starts, stops = np.floor(indices_zyx.min(axis=0) + 0.75), np.ceil(indices_zyx.max(axis=0) + 0.25)
    return tuple(
        slice(int(a) - margin, int(max(b, a + 1)) + margin) for a, b in zip(starts, stops, strict=True)
    )


def _filled(contours: Sequence[np.ndarray], grid: Grid, with_rim: bool) -> Volume | None:
    if not contours:
        return None
    around = grid.cropped(_box(_indices(np.concatenate(contours), grid), margin=1))
    by_plane = defaultdict(list)
    for contour in contours:
        indices = _indices(contour, around)
        by_plane[round(indices[:, 0].mean())].append(indices[:, 1:])
    voxels = np.zeros(around.shape_zyx, bool)
    for plane, own in by_plane.items():
        voxels[plane] = mask_of(own, around.shape_zyx[1:], with_rim)
    return Volume(voxels, around)
