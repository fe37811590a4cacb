"""A lesion's longest diameter in the patient's axial plane, and the longest one at right angles to it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.resampling import resampled

Point = tuple[float, float, float]
Line = tuple[Point, Point]

_EDGE = 0.5  # the outline runs half way between a lesion's voxels and their neighbours
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
_ANGLES = np.radians(np.arange(180))
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_LEVEL_MM = 0.05  # a slice that rises by less across the lesion is axial
_MOST_SAMPLES = 500_000  # of an oblique lesion; finely sampled large ones would hold up a live table
_TIE_MM = 1e-3


@dataclass(frozen=True)
class Diameters:
    longest: Line  # the ends, in LPS mm
    perpendicular: Line


def length_mm(line: Line | np.ndarray) -> float:
    return float(np.linalg.norm(np.subtract(*line)))


def axial_diameters(lesion: Volume) -> Diameters:
    """Measure a mask that is not empty.

    Both lines lie in one axial plane, and join two points on the outline of one connected part of the lesion.
    They cross whatever lies between. Of several planes with one longest diameter, the widest counts.
    """
    planes = _axial_planes(lesion.upright())
    spacing_yx_mm = planes.grid.spacing_zyx_mm[1:]
    found: list[tuple[float, np.ndarray, np.ndarray, np.ndarray]] = []
    longest_mm = 0.0
    for at_most_mm, corner_zyx, part in _parts(planes):
        if at_most_mm < longest_mm - _TIE_MM:
            break
        outline_mm = np.concatenate([_crossings(part), _crossings(part.T)[:, ::-1]])
        ends_mm = _farthest_apart(outline_mm * spacing_yx_mm)
        found.append((length_mm(ends_mm), ends_mm, corner_zyx, part))
        longest_mm = max(longest_mm, found[-1][0])
    across_mm, along_mm, corner_zyx = max(
        (
            (_longest_across(part, spacing_yx_mm, ends_mm), ends_mm, corner_zyx)
            for mm, ends_mm, corner_zyx, part in found
            if mm >= longest_mm - _TIE_MM
        ),
        key=lambda lines: round(length_mm(lines[0]), 3),
    )

    def in_patient(ends_mm: np.ndarray) -> Line:
        start, end = planes.grid.to_lps_mm(corner_zyx + np.insert(ends_mm / spacing_yx_mm, 0, 0, 1)).tolist()
        return tuple(start), tuple(end)

    return Diameters(in_patient(along_mm), in_patient(across_mm))


def _axial_planes(lesion: Volume) -> Volume:
    """Return how much of each voxel is lesion, in axial slices that have an empty border."""
    grid = lesion.grid.cropped(tuple(slice(-1, size + 1) for size in lesion.grid.shape_zyx))
    share = np.pad(lesion.voxels_zyx, 1).astype(np.float32)
    if np.abs(grid.zyx_to_lps[2, 1:3]) @ grid.shape_zyx[1:] < _LEVEL_MM:
        return Volume(share, grid)
    step_mm = max(
        grid.spacing_zyx_mm.min() / 2, (1000 * grid.voxel_ml * share.size / _MOST_SAMPLES) ** (1 / 3)
    )
    places_mm = lesion.grid.to_lps_mm(np.argwhere(lesion.voxels_zyx).astype(float))
    lattice = Grid.upright((1, 1, 1), [step_mm] * 3)
    lattice.zyx_to_lps[:3, 3] = middle_mm = places_mm[len(places_mm) // 2]  # so that no speck is missed
    reach_mm = np.abs(grid.zyx_to_lps[:3, :3]).sum(axis=1) + step_mm
    starts = np.floor((places_mm.min(axis=0) - middle_mm - reach_mm) / step_mm).astype(int)
    stops = np.ceil((places_mm.max(axis=0) - middle_mm + reach_mm) / step_mm).astype(int) + 1
    return resampled(Volume(share, grid), lattice.cropped(tuple(map(slice, starts[::-1], stops[::-1]))))


def _parts(planes: Volume) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    """Each connected part of each slice, largest first: a bound on its diameter, its corner, its pixels."""
    numbers, _ = ndimage.label(planes.voxels_zyx >= _EDGE, _IN_PLANE)
    boxes = ndimage.find_objects(numbers)
    sizes = np.array([[side.stop - side.start + 1 for side in box[1:]] for box in boxes])
    bounds_mm = np.linalg.norm(sizes * planes.grid.spacing_zyx_mm[1:], axis=1)
    for index in np.argsort(-bounds_mm, kind="stable"):
        z, y, x = boxes[index]
        place = z.start, slice(y.start - 1, y.stop + 1), slice(x.start - 1, x.stop + 1)
        is_own = (numbers[place] == 0) | (numbers[place] == index + 1)
        yield (
            bounds_mm[index],
            np.array([z.start, y.start - 1, x.start - 1]),
            planes.voxels_zyx[place] * is_own,
        )


def _crossings(pixels: np.ndarray) -> np.ndarray:
    """The row and the fractional column of each place where a row passes through the outline, in order."""
    rows, columns = np.nonzero(np.diff(pixels >= _EDGE))
    before, after = pixels[rows, columns], pixels[rows, columns + 1]
    return np.column_stack([rows, columns + (_EDGE - before) / (after - before)])


def _farthest_apart(points: np.ndarray) -> np.ndarray:
    shadows = points @ _DIRECTIONS
    pairs = points[np.array([shadows.argmin(axis=0), shadows.argmax(axis=0)])]
    return pairs[:, np.square(pairs[0] - pairs[1]).sum(axis=1).round(6).argmax()]


def _longest_across(part: np.ndarray, spacing_mm: np.ndarray, ends_mm: np.ndarray) -> np.ndarray:
    """The ends of the longest line at right angles to the one between `ends_mm`, from outline to outline."""
    middle, mm = ends_mm.mean(axis=0), length_mm(ends_mm)
    step_mm = min(max(spacing_mm.min() / 4, mm / 200), mm / 4)
    along = (ends_mm[1] - ends_mm[0]) / mm * step_mm
    axes = np.array([along, [-along[1], along[0]]])
    reach = np.ceil(np.array([mm / 2, mm]) / step_mm).astype(int) + 1
    start = middle - reach @ axes
    turned = ndimage.affine_transform(
        part, (axes / spacing_mm).T, start / spacing_mm, tuple(2 * reach + 1), order=1
    )
    crossings = _crossings(np.pad(turned, ((0, 0), (1, 1)))) - (0, 1)
    if not len(crossings):
        return np.array([middle, middle])
    firsts = np.flatnonzero(np.diff(crossings[:, 0], prepend=-1))
    lasts = np.append(firsts[1:], len(crossings)) - 1
    widths = (crossings[lasts, 1] - crossings[firsts, 1]).round(3)
    widest = np.flatnonzero(widths == widths.max())
    best = widest[len(widest) // 2]
    return start + crossings[[firsts[best], lasts[best]]] @ axes
