import numpy as np
import torch
from geometry import seeds
from hypothesis import given
from torch.nn import functional

from MultiModalSegLib.spatial.frames import Axis, covering_box, frame_of, resample, resample_codes, rescaled


def random_frames(seed, steps):
    rng = np.random.default_rng(seed)
    box = tuple(slice(start, start + size) for start, size in rng.integers((0, 8), (9, 20), (3, 2)).tolist())
    return box, frame_of(box), rescaled(frame_of(box), rng.uniform(*steps, 3))


def noise(frame, seed):
    return torch.rand([axis.size for axis in frame], generator=torch.Generator().manual_seed(seed))


@given(seeds)
def test_enlarging_is_trilinear(seed):
    _, source, target = random_frames(seed, (0.3, 1))
    values = noise(source, seed)
    expected = functional.interpolate(values[None, None], [axis.size for axis in target], mode="trilinear")
    assert torch.allclose(resample(values, source, target), expected[0, 0], atol=1e-4)


@given(seeds)
def test_shrinking_keeps_the_extent_and_the_mean(seed):
    box, source, target = random_frames(seed, (1, 4))
    values = noise(source, seed)
    assert covering_box(target) == box
    assert torch.isclose(resample(values, source, target).mean(), values.mean(), atol=1e-4)


def test_codes_are_never_blended():
    codes = np.zeros((8, 8, 8), np.uint8)
    codes[4:] = 6
    result = resample_codes(codes, (Axis(0, 1, 8),) * 3, (Axis(0, 0.5, 16),) * 3)
    assert np.array_equal(result, codes.repeat(2, 0).repeat(2, 1).repeat(2, 2))
