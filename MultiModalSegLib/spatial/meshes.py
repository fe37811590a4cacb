"""The smooth, closed surface of a mask, which encloses the mask's volume.

Marching cubes puts one vertex between each voxel and each of its empty neighbours, and smoothing slides it
between the two centres. So the surface is closed, and no thin part vanishes. A last polish moves each vertex
by less than half a voxel.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize, sparse
from skimage.measure import marching_cubes

from MultiModalSegLib.data.volume import Volume, bounding_box

_SMOOTHING_VOXELS = 1.2
_MARGIN_VOXELS = 3
_THICK = 2.0  # slices this many times thicker than a pixel is wide would leave terraces
_NEAREST = 0.05  # how near a vertex may come to a voxel's centre, in voxels
_AVERAGING_STEPS = 25
_TAUBIN_FACTORS = (0.5, -0.53) * 10
_MOST_POLISH_VOXELS = 0.35


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices_lps_mm: np.ndarray
    faces: np.ndarray  # triangles, anticlockwise from outside


def surface_of(mask: Volume) -> Mesh:
    """The mask must not be empty. Each separate piece keeps its own volume."""
    mask = mask.cropped(bounding_box(mask.voxels_zyx))
    pieces, _ = ndimage.label(mask.voxels_zyx, np.ones((3, 3, 3)))
    vertices, faces, count = [], [], 0
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        points_zyx, triangles = _surface(
            np.pad(pieces[box] == number, _MARGIN_VOXELS), mask.grid.spacing_zyx_mm
        )
        vertices.append(mask.grid.to_lps_mm(points_zyx + [part.start - _MARGIN_VOXELS for part in box]))
        faces.append(triangles + count)
        count += len(points_zyx)
    is_mirrored = np.linalg.det(mask.grid.zyx_to_lps) < 0
    return Mesh(np.concatenate(vertices), np.concatenate(faces)[:, :: -1 if is_mirrored else 1])


def _surface(piece: np.ndarray, spacing_zyx_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The classic table adds no vertex inside a cube.
    middles, faces, *_ = marching_cubes(piece, 0.5, method="lorensen", gradient_direction="ascent")
    low, high = np.floor(middles).astype(int), np.ceil(middles).astype(int)
    starts_inside = piece[*low.T][:, None]
    inner, outer = np.where(starts_inside, low, high), np.where(starts_inside, high, low)
    rough, smooth = _depths(piece, spacing_zyx_mm)
    level = (smooth[*inner.T] + smooth[*outer.T]) / 2
    slope = np.maximum(smooth[*inner.T] - smooth[*outer.T], 0.1)
    # Smoothing shrinks what is convex or thin, so the shift that neighbours share is taken back.
    shift, averaging = level - (rough[*inner.T] + rough[*outer.T]) / 2, _averaging(faces)
    for _ in range(_AVERAGING_STEPS):
        shift = averaging @ shift
    level -= shift
    outwards = outer - inner

    def points(offset: float) -> np.ndarray:
        return inner + outwards * np.clip(0.5 + (level + offset) / slope, _NEAREST, 1 - _NEAREST)[:, None]

    voxels, reach = int(np.count_nonzero(piece)), float((np.abs(level) + slope).max())
    offset = optimize.brentq(lambda offset: _volume(points(offset), faces) - voxels, -reach, reach, xtol=1e-2)
    return _with_volume(_polished(points(offset), averaging), faces, voxels), faces


def _polished(points: np.ndarray, averaging: sparse.csr_array) -> np.ndarray:
    """Taubin's filter, which evens out slivers and dimples."""
    moved = points.copy()
    for factor in _TAUBIN_FACTORS:
        moved += factor * (averaging @ moved - moved)
    return points + (moved - points).clip(-_MOST_POLISH_VOXELS, _MOST_POLISH_VOXELS)


def _with_volume(points: np.ndarray, faces: np.ndarray, volume: float) -> np.ndarray:
    """Move every vertex equally far along its normal, until the surface encloses the volume."""
    a, b, c = points[faces.T]
    areas = np.cross(b - a, c - a) / 6
    shares = np.stack([np.bincount(faces.ravel(), np.repeat(part, 3)) for part in areas.T], axis=1)
    lengths = np.linalg.norm(shares, axis=1, keepdims=True).clip(1e-9)
    normals = shares / lengths

    def excess(step: float) -> float:
        return _volume(points + step * normals, faces) - volume

    return points + optimize.newton(excess, 0, x1=-excess(0) / lengths.sum() + 1e-3, tol=1e-4) * normals


def _volume(points: np.ndarray, faces: np.ndarray) -> float:
    a, b, c = points[faces.T]
    return float(np.einsum("ij,ij->", a, np.cross(b, c))) / 6


def _depths(piece: np.ndarray, spacing_zyx_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each voxel lies inside the piece, in pixels: as it is, and smoothed."""
    steps = spacing_zyx_mm / spacing_zyx_mm.min()
    if steps.max() < _THICK:
        rough = piece - np.float32(0.5)
        return rough, ndimage.gaussian_filter(rough, _SMOOTHING_VOXELS)
    inside, outside = (ndimage.distance_transform_edt(side, steps) for side in (piece, ~piece))
    rough = np.where(piece, inside - 0.5, 0.5 - outside).astype(np.float32)
    return rough, ndimage.gaussian_filter(rough, _SMOOTHING_VOXELS * np.sqrt(steps.max()) / steps)


def _averaging(faces: np.ndarray) -> sparse.csr_array:
    """The matrix that gives each vertex the mean of its neighbours."""
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    return sparse.csr_array((1 / np.bincount(starts)[starts], (starts, ends)))
