"""Mistakes in heart scans. Each keeps the voxels' order, so that results compare voxel by voxel."""

import numpy as np
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.resampling import resampled


def with_header(scan, matrix_lps):
    """The same voxels, under a header that mirrors, turns or scales them."""
    matrix = scan.grid.zyx_to_lps.copy()
    matrix[:3] = matrix_lps @ matrix[:3]
    return Volume(scan.voxels_zyx, Grid(scan.grid.shape_zyx, matrix))


def mirrored(scan, axis):
    return with_header(scan, np.diag([-1 if name == axis else 1 for name in "xyz"]))


def turned(scan, axis, degrees):
    return with_header(scan, Rotation.from_euler(axis, degrees, degrees=True).as_matrix())


def scaled(scan, factors_xyz):
    return with_header(scan, np.eye(3) * factors_xyz)


def tilted_grid(grid, axis_lps, degrees):
    """The grid, turned about its centre."""
    turn = Rotation.from_rotvec(degrees * axis_lps / np.linalg.norm(axis_lps), degrees=True).as_matrix()
    centre, matrix = grid.to_lps_mm(np.array(grid.shape_zyx) / 2), grid.zyx_to_lps.copy()
    matrix[:3] = turn @ matrix[:3]
    matrix[:3, 3] += centre - turn @ centre
    return Grid(grid.shape_zyx, matrix)


def tilted(scan, grid):
    """Slices that were taken along `grid`, under a header that has lost their tilt."""
    return Volume(resampled(scan, grid).voxels_zyx, scan.grid)


def without_contrast(scan):
    """Blood is no brighter than muscle."""
    plain = scan.voxels_zyx.clip(None, 60) + np.random.default_rng(0).normal(0, 15, scan.grid.shape_zyx)
    return Volume(np.where(scan.voxels_zyx > 0, plain, -90).astype(np.int16), scan.grid)
