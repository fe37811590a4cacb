"""Bringing label maps onto one grid."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.volume import Box, Grid, Volume, cropped_grid

_TIE_BREAK_VOXELS = 1e-3  # where one grid halves another, rounding noise must not pick the neighbour


def box_around(grids: Sequence[Grid], lattice: Grid) -> Box:
    """The voxels of `lattice`, continued in every direction, whose centres may lie in any of `grids`."""
    corners = np.concatenate([_corners_in(grid, lattice) for grid in grids])
    starts, stops = np.floor(corners.min(axis=0) + 0.25), np.ceil(corners.max(axis=0) - 0.25)
    # A quarter voxel of slack leaves a box on the same lattice with exactly one empty voxel on each side.
    return tuple(slice(int(start), int(stop) + 1) for start, stop in zip(starts, stops, strict=True))


def overlap(one: Grid, other: Grid) -> bool:
    corners = _corners_in(one, other)
    return bool((corners.max(axis=0) > -0.5).all() and (corners.min(axis=0) + 0.5 < other.shape_zyx).all())


def offset_in(grid: Grid, lattice: Grid) -> np.ndarray | None:
    """The index in `lattice` of the grid's first voxel, if all its voxels are voxels of the lattice."""
    start = np.rint(_index_map(grid, lattice)[:3, 3]).astype(int)
    box = tuple(slice(first, first + size) for first, size in zip(start, grid.shape_zyx, strict=True))
    return start if cropped_grid(lattice, box).matches(grid) else None


def labels_on(labels: Volume, grid: Grid) -> np.ndarray:
    """Each voxel of `grid` takes the nearest label, and 0 beyond the labels' extent."""
    start = offset_in(labels.grid, grid)
    if start is None:
        matrix = _index_map(grid, labels.grid)
        matrix[:3, 3] += _TIE_BREAK_VOXELS
        return ndimage.affine_transform(
            labels.voxels_zyx, matrix, output_shape=grid.shape_zyx, order=0, mode="grid-constant"
        )
    result = np.zeros(grid.shape_zyx, labels.voxels_zyx.dtype)
    low, high = np.maximum(start, 0), np.minimum(start + labels.grid.shape_zyx, grid.shape_zyx)
    if (low < high).all():
        result[*map(slice, low, high)] = labels.voxels_zyx[*map(slice, low - start, high - start)]
    return result


def _index_map(source: Grid, target: Grid) -> np.ndarray:
    return np.linalg.solve(target.zyx_to_lps, source.zyx_to_lps)


def _corners_in(grid: Grid, lattice: Grid) -> np.ndarray:
    corners = np.array(list(product(*((-0.5, size - 0.5) for size in grid.shape_zyx))))
    matrix = _index_map(grid, lattice)
    return corners @ matrix[:3, :3].T + matrix[:3, 3]
