"""The smooth, closed surface of a mask, which encloses the mask's volume.

Marching cubes puts one vertex between each voxel and each of its empty neighbours. Smoothing only slides the
vertices between the two centres. So the surface stays closed, every voxel's centre stays on its own side,
and no thin part vanishes.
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
    level -= _averaged(level - (rough[*inner.T] + rough[*outer.T]) / 2, faces)
    outwards = outer - inner

    def points(offset: float) -> np.ndarray:
        return inner + outwards * np.clip(0.5 + (level + offset) / slope, _NEAREST, 1 - _NEAREST)[:, None]

    def excess_voxels(offset: float) -> float:
        a, b, c = points(offset)[faces.T]
        return float(np.einsum("ij,ij->", a, np.cross(b, c))) / 6 - voxels

    voxels, reach = np.count_nonzero(piece), float((np.abs(level) + slope).max())
    return points(optimize.brentq(excess_voxels, -reach, reach, xtol=1e-3)), faces


def _depths(piece: np.ndarray, spacing_zyx_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each voxel lies inside the piece, in pixels: as it is, and smoothed."""
    steps = spacing_zyx_mm / spacing_zyx_mm.min()
    if steps.max() < _THICK:
        rough = piece - np.float32(0.5)
        return rough, ndimage.gaussian_filter(rough, _SMOOTHING_VOXELS)
    inside, outside = (ndimage.distance_transform_edt(side, steps) for side in (piece, ~piece))
    rough = np.where(piece, inside - 0.5, 0.5 - outside).astype(np.float32)
    return rough, ndimage.gaussian_filter(rough, _SMOOTHING_VOXELS * np.sqrt(steps.max()) / steps)


def _averaged(values: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each vertex's value, blurred along the surface."""
    edges = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    neighbours = sparse.csr_array((np.ones(faces.size, np.float32), edges))
    counts = neighbours.sum(axis=1)
    for _ in range(_AVERAGING_STEPS):
        values = neighbours @ values / counts
    return values
