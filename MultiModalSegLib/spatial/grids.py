"""How one grid lies in another."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from MultiModalSegLib.data.volume import Box, Grid, Volume


def index_map(source: Grid, target: Grid) -> np.ndarray:
    """The 4x4 matrix from an index of `source` to an index of `target`."""
    return np.linalg.solve(target.zyx_to_lps, source.zyx_to_lps)


def axis_order(source: Grid, target: Grid) -> list[int]:
    """For each axis of `target`, the axis of `source` that runs along it."""
    return np.abs(index_map(source, target)[:3, :3]).argmax(axis=1).tolist()


def box_around(grids: Sequence[Grid], lattice: Grid) -> Box:
    """The voxels of `lattice`, continued in every direction, whose centres may lie in any of `grids`."""
    corners = np.concatenate([_corners_in(grid, lattice) for grid in grids])
    starts, stops = np.floor(corners.min(axis=0) + 0.25), np.ceil(corners.max(axis=0) - 0.25)
    # A quarter voxel of slack leaves a box on the same lattice with exactly one empty voxel on each side.
    return tuple(slice(int(start), int(stop) + 1) for start, stop in zip(starts, stops, strict=True))


def covering_box(grid: Grid, lattice: Grid, margin: int = 0) -> Box:
    """The voxels of `lattice` whose centres lie in `grid`, which has the same axes, grown by `margin`."""
    edges = _corners_in(grid, lattice) + 0.5
    return _clipped(np.rint(edges.min(axis=0)) - margin, np.rint(edges.max(axis=0)) + margin, lattice)


def sources_of(target: Grid, source: Grid) -> Box:
    """The voxels of `source` that linear resampling draws on for `target`; never none."""
    corners = _corners_in(target, source)
    starts = np.floor(corners.min(axis=0)).clip(0, np.subtract(source.shape_zyx, 1))
    return _clipped(starts, np.maximum(np.ceil(corners.max(axis=0)), starts) + 1, source)


def overlap(one: Grid, other: Grid) -> bool:
    corners = _corners_in(one, other)
    return bool((corners.max(axis=0) > -0.5).all() and (corners.min(axis=0) + 0.5 < other.shape_zyx).all())


def offset_in(grid: Grid, lattice: Grid) -> np.ndarray | None:
    """The index in `lattice` of the grid's first voxel, if all its voxels are voxels of the lattice."""
    start = np.rint(index_map(grid, lattice)[:3, 3]).astype(int)
    return start if lattice.cropped(tuple(map(slice, start, start + grid.shape_zyx))).matches(grid) else None


def spanning(grid: Grid, other: Grid) -> Grid:
    """The grid, continued on its own lattice until it covers the other one too."""
    edges = np.rint(_corners_in(other, grid).round(3) + 0.5).astype(int)
    starts, stops = np.minimum(edges.min(axis=0), 0), np.maximum(edges.max(axis=0), grid.shape_zyx)
    return grid.cropped(tuple(map(slice, starts.tolist(), stops.tolist())))


def pasted(volume: Volume, grid: Grid) -> np.ndarray:
    """The voxels on another part of their own lattice, with 0 beyond their extent."""
    start = np.rint(index_map(volume.grid, grid)[:3, 3]).astype(int)
    result = np.zeros(grid.shape_zyx, volume.voxels_zyx.dtype)
    low, high = np.maximum(start, 0), np.minimum(start + volume.grid.shape_zyx, grid.shape_zyx)
    if (low < high).all():
        result[*map(slice, low, high)] = volume.voxels_zyx[*map(slice, low - start, high - start)]
    return result


def _corners_in(grid: Grid, lattice: Grid) -> np.ndarray:
    """Rounded, so that a tie falls the same way whatever the scan's origin."""
    corners = np.array(list(product(*((-0.5, size - 0.5) for size in grid.shape_zyx))))
    matrix = index_map(grid, lattice)
    return (corners @ matrix[:3, :3].T + matrix[:3, 3]).round(8)


def _clipped(starts: np.ndarray, stops: np.ndarray, grid: Grid) -> Box:
    return tuple(map(slice, *(ends.clip(0, grid.shape_zyx).astype(int).tolist() for ends in (starts, stops))))
