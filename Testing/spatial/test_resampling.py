import numpy as np
from geometry import random_volume, seeds
from hypothesis import given
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.grids import covering_box, index_map
from MultiModalSegLib.spatial.resampling import coarsened, labels_on


@given(seeds)
def test_a_finer_crop_is_carried_back_to_its_box(seed):
    grid, box = random_volume(seed).grid, (slice(1, 4), slice(0, 3), slice(2, 4))
    fine = grid.cropped(box).rescaled(0.3)
    assert covering_box(fine, grid) == box
    assert grid.box_around(fine.to_lps_mm(np.array([(0, 0, 0), np.array(fine.shape_zyx) - 1]))) == box


@given(seeds)
def test_coarsening_moves_nothing(seed):
    rng = np.random.default_rng(seed)
    grid, slope = Grid.upright((31, 34, 37), rng.uniform(0.4, 3, 3)), rng.normal(size=3)

    def ramp(own):
        return own.to_lps_mm(np.moveaxis(np.indices(own.shape_zyx), 0, -1)) @ slope

    coarse = coarsened(Volume(ramp(grid), grid), 2)
    assert np.allclose(coarse.voxels_zyx[1:-1, 1:-1, 1:-1], ramp(coarse.grid)[1:-1, 1:-1, 1:-1], atol=1e-3)


@given(seeds)
def test_labels_on_another_grid_are_the_nearest_as_scipy_finds_them(seed):
    rng, grid = np.random.default_rng(seed), random_volume(seed).grid
    labels = Volume(rng.integers(1, 300, grid.shape_zyx).astype(np.uint16), grid)
    target = grid.cropped(tuple(slice(-2, size + 2) for size in grid.shape_zyx))
    target = target.rescaled(grid.spacing_zyx_mm * rng.choice([0.5, 0.7, 2], 3))
    matrix = index_map(target, grid)
    matrix[:3, 3] += 1e-3
    expected = ndimage.affine_transform(
        labels.voxels_zyx, matrix, output_shape=target.shape_zyx, order=0, mode="grid-constant"
    )
    assert np.array_equal(labels_on(labels, target), expected)
