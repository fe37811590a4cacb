import numpy as np
import torch
from geometry import random_volume, seeds
from hypothesis import given
from torch.nn import functional

from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.spatial.grids import covering_box
from MultiModalSegLib.spatial.tensors import resample, resample_codes


def random_grids(seed, steps):
    rng, scan = np.random.default_rng(seed), Grid((30, 30, 30), random_volume(seed).grid.zyx_to_lps)
    box = tuple(slice(start, start + size) for start, size in rng.integers((0, 8), (9, 20), (3, 2)).tolist())
    return (
        scan,
        box,
        scan.cropped(box),
        scan.cropped(box).rescaled(scan.spacing_zyx_mm * rng.uniform(*steps, 3)),
    )


def noise(grid, seed):
    return torch.rand(grid.shape_zyx, generator=torch.Generator().manual_seed(seed))


@given(seeds)
def test_enlarging_is_trilinear(seed):
    _, _, source, target = random_grids(seed, (0.3, 1))
    values = noise(source, seed)
    expected = functional.interpolate(values[None, None], target.shape_zyx, mode="trilinear")
    assert torch.allclose(resample(values, source, target), expected[0, 0], atol=1e-4)


@given(seeds)
def test_shrinking_keeps_the_extent_and_the_mean(seed):
    scan, box, source, target = random_grids(seed, (1, 4))
    values = noise(source, seed)
    assert covering_box(target, scan) == box
    assert torch.isclose(resample(values, source, target).mean(), values.mean(), atol=1e-4)


def test_codes_are_never_blended():
    codes = np.zeros((8, 8, 8), np.uint8)
    codes[4:] = 6
    result = resample_codes(codes, Grid.upright((8, 8, 8)), Grid.upright((8, 8, 8)).rescaled(0.5))
    assert np.array_equal(result, codes.repeat(2, 0).repeat(2, 1).repeat(2, 2))
