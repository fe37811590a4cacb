"""The bundled heart model on real scans, and the scans that it must refuse."""

import numpy as np
import pytest
from exam_changes import padded, saved, thick_sliced

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.inference import focus

MM_WHS = (205, 420, 500, 550, 600, 820, 850)


@pytest.fixture(scope="module")
def ct(packed):
    return packed("heart_ct/ct_train_1004")


@pytest.fixture(scope="module")
def mr(packed):
    return packed("heart_mr_adult/la_007")


def mean_dice(labels, truth):
    return np.mean([dice(labels == ours, truth.voxels_zyx == value) for ours, value in enumerate(MM_WHS, 1)])


def test_ct_gives_the_same_with_or_without_air(ct, tmp_path):
    scan = ct["image"]
    labels = segment(saved({"ct": scan}, tmp_path)).labels
    assert mean_dice(labels, ct["label"]) > 0.87
    with_air = Volume(np.where(scan.voxels_zyx > 0, scan.voxels_zyx, -1000).astype(np.int16), scan.grid)
    assert np.array_equal(segment(saved({"ct": with_air}, tmp_path)).labels, labels)


def test_the_heart_is_found_in_a_long_scan(ct, tmp_path, monkeypatch):
    monkeypatch.setattr(focus, "_LONG_SCAN_VOXELS", 10**6)
    scan, truth = (padded(ct[name], (170, 9, 0), (40, 0, 21)) for name in ("image", "label"))
    assert mean_dice(segment(saved({"ct": scan}, tmp_path)).labels, truth) > 0.87


def test_an_adult_mr_gets_all_seven_structures(mr, tmp_path):
    result = segment(saved({"mr": mr["image"]}, tmp_path))
    assert dice(result.labels == 2, mr["label"].voxels_zyx == 1) > 0.85
    assert all(30 < volume.ml < 300 for volume in result.cases[0].volumes)


def test_scans_that_the_model_cannot_do_are_refused(ct, mr, packed, tmp_path):
    chest = ct["image"].upright()
    giant = Volume(chest.voxels_zyx, Grid.upright(chest.grid.shape_zyx, (4.5, 4.5, 4.5)))
    for name, scan, cause in [
        ("mr", chest, "looks like a CT"),
        ("ct", mr["image"], "Hounsfield"),
        ("mr", thick_sliced(mr["image"].upright(), 8), "cine"),
        ("mr", packed("heads/ixi_221_HH")["t1"], "heart"),
        ("ct", giant, "heart"),
        ("ct", Volume(chest.voxels_zyx, Grid.upright(chest.grid.shape_zyx, (3, 3, 3))), "cannot be a heart"),
    ]:
        with pytest.raises(InputError, match=cause):
            segment(saved({name: scan}, tmp_path), tmp_path / "out.nii")
        assert not (tmp_path / "out.nii").exists()


def test_an_abdomen_holds_no_heart(shared_data):
    with pytest.raises(InputError, match="heart"):
        segment({"ct": shared_data / "originals" / "dicom" / "abdomen_ct"})
