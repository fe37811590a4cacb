import numpy as np
import pytest
from drawn_heart import heart_ct, heart_labels, heart_mr
from scipy import ndimage

from MultiModalSegLib.data.intensities import is_ct
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head


def judged(voxels):
    return is_ct(Volume(voxels, Grid.upright(voxels.shape, (3, 3, 3))))


@pytest.mark.parametrize("floor", [-3024, -200, 0])
def test_a_ct_is_known_with_its_air_or_clipped(floor):
    assert judged(np.pad(heart_ct(heart_labels()).voxels_zyx.clip(floor), 3, constant_values=floor))


@pytest.mark.parametrize(
    "change",
    [
        lambda voxels: voxels,
        lambda voxels: np.where(voxels > 0.15 * voxels.max(), voxels, 0),
        lambda voxels: (voxels - voxels.mean()) / voxels.std(),
        lambda voxels: ndimage.shift(voxels, 0.5),
        lambda voxels: ndimage.shift(voxels, 0.5) * 30,
        np.zeros_like,
    ],
    ids=["as it is", "thresholded", "z-scored", "ringing", "ringing as deep as air", "blank"],
)
def test_no_mr_is_taken_for_a_ct(change):
    for scan in (heart_mr(heart_labels()), synthetic_head()[0]["t2"].sampled(3)):
        assert not judged(change(scan.voxels_zyx.astype(np.float32)))
