"""The bundled heart model on real and drawn scans, and the scans that it must refuse."""

import heart_faults as faults
import numpy as np
import pytest
from drawn_heart import heart_ct, heart_labels
from exam_changes import padded, saved, thick_sliced

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.data.volume import Volume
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
    for name, scan, code in [
        ("mr", ct["image"], "wrong-modality"),
        ("ct", mr["image"], "not-hounsfield"),
        ("mr", thick_sliced(mr["image"].upright(), 8), "not-short-axis"),
        ("mr", packed("heads/ixi_221_HH")["t1"], "no-heart"),
        ("ct", faults.scaled(ct["image"], 2), "spacing"),
        ("ct", faults.mirrored(ct["image"], "y"), "orientation"),
        ("ct", faults.without_contrast(ct["image"]), "no-contrast"),
    ]:
        with pytest.raises(InputError) as refusal:
            segment(saved({name: scan}, tmp_path), tmp_path / "out.nii")
        assert refusal.value.notes[0].code == code
        assert not (tmp_path / "out.nii").exists()


def test_a_child_with_congenital_disease_is_not_refused(packed, tmp_path):
    assert segment(saved({"mr": packed("heart_mr_child/pat57")["image"]}, tmp_path)).labels.any()


def test_a_region_of_a_drawn_heart_passes_and_that_of_its_mirror_image_needs_force(tmp_path):
    scan, region = heart_ct(heart_labels()), (60, 60, 50, 130, 110, 100)
    assert segment(saved({"ct": scan}, tmp_path), roi_lps_mm=region).labels.any()
    files = saved({"ct": Volume(scan.voxels_zyx[:, ::-1], scan.grid)}, tmp_path)
    with pytest.raises(InputError, match="directions"):
        segment(files, roi_lps_mm=region)
    assert segment(files, roi_lps_mm=region, force=True).labels.any()


def test_an_abdomen_holds_no_heart(shared_data):
    with pytest.raises(InputError, match="heart"):
        segment({"ct": shared_data / "originals" / "dicom" / "abdomen_ct"})
