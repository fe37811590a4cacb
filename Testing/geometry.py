"""Grids and reorderings for tests, made without the code under test."""

from itertools import permutations, product

import numpy as np
from hypothesis import strategies
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume

AXIS_ORDERS = list(product(permutations(range(3)), product((False, True), repeat=3)))
axis_orders = strategies.sampled_from(AXIS_ORDERS)
seeds = strategies.integers(0, 2**32 - 1)


def random_volume(seed):
    """Small, anisotropic and oblique."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(4, 9, 3).tolist())
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.random(random_state=rng).as_matrix() * rng.uniform(0.4, 5, 3)
    matrix[:3, 3] = rng.uniform(-200, 200, 3)
    return Volume(rng.integers(0, 1000, shape).astype(np.int16), Grid(shape, matrix))


def restored(volume, order, flips):
    """The same picture in the same place, stored with other array axes."""
    voxels = volume.voxels_zyx.transpose(order)
    new_to_old = np.eye(4)[:, [*order, 3]]
    for axis in np.flatnonzero(flips):
        voxels = np.flip(voxels, axis)
        new_to_old[order[axis], [axis, 3]] = -1, voxels.shape[axis] - 1
    return Volume(np.ascontiguousarray(voxels), Grid(voxels.shape, volume.grid.zyx_to_lps @ new_to_old))
