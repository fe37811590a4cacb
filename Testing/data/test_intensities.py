import numpy as np
import pytest
from drawn_heart import heart_ct, heart_labels, heart_mr
from scipy import ndimage

from MultiModalSegLib.data.intensities import could_be_ct, is_ct
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head


def judged(voxels, judge=is_ct):
    return judge(Volume(voxels, Grid.upright(voxels.shape, (3, 3, 3))))


@pytest.mark.parametrize("floor", [-3024, -200, 0])
def test_a_ct_is_known_with_its_air_or_clipped(floor):
    assert judged(np.pad(heart_ct(heart_labels()).voxels_zyx.clip(floor), 3, constant_values=floor))


@pytest.mark.parametrize("axis", range(3))
def test_a_clipped_ct_with_a_long_lean_part_could_be_one(axis):
    chest = np.pad(heart_ct(heart_labels()).voxels_zyx.clip(0), 3)
    long = np.moveaxis(np.pad(chest, ((0, 400), (0, 0), (0, 0)), constant_values=50), 0, axis)
    assert not judged(long) and judged(long, could_be_ct)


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
        changed = change(scan.voxels_zyx.astype(np.float32))
        assert not judged(changed) and not judged(changed, could_be_ct)
