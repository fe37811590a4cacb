import numpy as np
from geometry import random_volume, seeds
from hypothesis import given

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.frames import Axis, carried, covering_box
from MultiModalSegLib.spatial.resampling import coarsened, regridded


@given(seeds)
def test_a_finer_crop_is_carried_back_to_its_box(seed):
    grid, box = random_volume(seed).grid, (slice(1, 4), slice(0, 3), slice(2, 4))
    fine = regridded(grid, 0.3, box)
    whole = tuple(Axis(0, 1, size) for size in fine.shape_zyx)
    assert covering_box(carried(whole, fine, grid)) == box
    assert grid.box_around(fine.to_lps_mm(np.array([(0, 0, 0), np.array(fine.shape_zyx) - 1]))) == box


@given(seeds)
def test_coarsening_moves_nothing(seed):
    rng = np.random.default_rng(seed)
    grid, slope = Grid.upright((31, 34, 37), rng.uniform(0.4, 3, 3)), rng.normal(size=3)

    def ramp(own):
        return own.to_lps_mm(np.moveaxis(np.indices(own.shape_zyx), 0, -1)) @ slope

    coarse = coarsened(Volume(ramp(grid), grid), 2)
    assert np.allclose(coarse.voxels_zyx[1:-1, 1:-1, 1:-1], ramp(coarse.grid)[1:-1, 1:-1, 1:-1], atol=1e-3)
