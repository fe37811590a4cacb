import numpy as np
from geometry import seeds
from hypothesis import given

from MultiModalSegLib.inference.bias_field import without_bias_field
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

Z, Y, X = np.ix_(*(np.linspace(-1, 1, side) for side in (30, 36, 33)))
BRAIN, LESION = Z**2 + Y**2 + X**2 < 0.9, Z**2 + Y**2 + (X - 0.45) ** 2 < 0.16


def brain(rng):
    return (100 + rng.normal(0, 8, BRAIN.shape)) * np.where(LESION, 1.8, 1) * BRAIN


def scaled(voxels):
    return voxels / np.median(voxels[BRAIN])


@given(seeds)
def test_a_twofold_gain_goes_and_the_lesion_stays(seed):
    rng = np.random.default_rng(seed)
    clean, direction = brain(rng), rng.standard_normal(3)
    along = sum(
        part * axis for part, axis in zip(direction / np.linalg.norm(direction), (Z, Y, X), strict=True)
    )
    plain, shaded = (scaled(without_bias_field(clean * gain, 0)) for gain in (1, 1 + along / 3))
    assert np.abs(shaded - plain).max() < 0.03
    assert abs(plain[LESION].mean() - 1.8) < 0.06 and not plain[~BRAIN].any()


def test_an_offset_changes_nothing_and_a_z_score_keeps_its_tissue():
    clean = brain(np.random.default_rng(0))
    assert np.allclose(without_bias_field(clean - 64, -64), without_bias_field(clean, 0), atol=1e-3)
    corrected = without_bias_field((clean - clean[BRAIN].mean()) / clean[BRAIN].std() * BRAIN, 0)
    assert np.corrcoef(corrected[BRAIN], clean[BRAIN])[0, 1] > 0.98 and not corrected[~BRAIN].any()


def test_a_field_that_would_blur_the_tissues_together_is_not_applied():
    clean = synthetic_head()[0]["t1ce"].voxels_zyx
    gain = without_bias_field(clean, 0)[clean > 0] / clean[clean > 0]
    assert gain.max() / gain.min() < 1.001


def test_an_empty_scan_stays_empty():
    assert not without_bias_field(np.zeros((8, 8, 8), np.int16), 0).any()
