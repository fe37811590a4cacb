import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.masked_scan import MaskedScan


@given(st.integers(0, 2**32), st.integers(0, 11))
def test_the_depths_of_a_mask_are_those_of_a_minimum_filter(seed, voxels):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 40, 3).tolist())
    share = (rng.random(shape) > 0.3 / (2 * voxels + 1) ** 3).astype(np.float32)
    deep = MaskedScan(Volume(share, Grid.upright(shape)), share).deeper_than(voxels)
    assert np.array_equal(deep, ndimage.minimum_filter(share > 0.5, 2 * voxels + 1, mode="constant"))
