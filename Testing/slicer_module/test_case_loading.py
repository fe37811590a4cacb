"""Loading a case into the Segment panel, and completing one that Slicer loaded in part."""

import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from dicom_samples import noise, write_series
from MultiModalSegUI.scene import geometry, studies
from PyQt5 import QtCore, QtWidgets

from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.spatial.itk import to_image
from slicer_module.driver import MODULE_FILE
from slicer_module.scenes import add_dicom_study, add_scan

SEQUENCES = ("t1ce", "t1", "t2", "flair")


def write_case(folder, pattern, names=SEQUENCES, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    scans = {name: noise(seed + index) for index, name in enumerate(names)}
    for name, scan in scans.items():
        write_volume(scan, folder / pattern.format(name))
    return scans


def assert_shown(panel, scans):
    assert not panel.text("errorLabel"), panel.text("errorLabel")
    assert set(panel.inputs()) == set(scans)
    for name, volume in panel.inputs().items():
        assert np.array_equal(slicer.util.arrayFromVolume(volume), scans[name].voxels_zyx)
        corner_ras = geometry.ijk_to_local(volume) @ (11, 9, 7, 1)
        corner_lps = scans[name].grid.to_lps_mm(np.array([7, 9, 11]))
        assert corner_ras[:3] * (-1, -1, 1) == pytest.approx(corner_lps, abs=1e-3)


def answer(reply):
    """Answers the next question: with the one entry that holds `reply`, by typing it, or with Cancel."""

    def act():
        dialog = QtWidgets.QApplication.activeModalWidget()
        if dialog is None:
            return QtCore.QTimer.singleShot(10, act)
        if reply is None:
            return dialog.reject()
        dialog.setTextValue(next((item for item in dialog.comboBoxItems() if reply in item), reply))
        return dialog.accept()

    QtCore.QTimer.singleShot(10, act)


@pytest.mark.parametrize("pattern", ["Müller 1_{}.nii.gz", "{}.nrrd"])
def test_each_folder_replaces_the_case_before_it(panel, tmp_path, pattern):
    first = write_case(tmp_path / "a", pattern)
    second = write_case(tmp_path / "b", pattern, ("t1ce", "flair"), seed=9)
    panel.select("taskBox", "Whole heart")
    panel.load(tmp_path / "a")
    assert panel["taskBox"].currentText() == "Brain tumour"
    assert_shown(panel, first)
    earlier = panel.inputs()
    panel.load(tmp_path / "b")
    assert_shown(panel, second)
    assert panel.text("hintLabel") == ""
    panel.pick("t1", earlier["t1"])
    assert panel.inputs() == earlier


def test_a_cohort_asks_which_case(panel, tmp_path):
    write_case(tmp_path / "cohort", "p1_{}.nrrd")
    second = write_case(tmp_path / "cohort", "p2_{}.nrrd", seed=9)
    answer(None)
    panel.load(tmp_path / "cohort")
    assert studies.scans() == [] and not panel.text("errorLabel")
    answer("p2")
    panel.load(tmp_path / "cohort")
    assert_shown(panel, second)


def test_a_dicom_exam_asks_between_two_series_and_names_the_one_left_out(panel, tmp_path):
    series = {2: "Ax T2", 3: "Ax FLAIR", 4: "Cor FLAIR"}
    for number, description in series.items():
        write_series(noise(number), tmp_path / "exam", number, description)
    answer("Cor FLAIR")
    panel.load(tmp_path / "exam")
    assert_shown(panel, {"t2": noise(2), "flair": noise(4)})
    assert 'Not used: series 3 "Ax FLAIR"' in panel.text("statusLabel")


def test_a_4d_file_asks_for_an_order_that_its_content_does_not_show(panel, tmp_path):
    scans = {name: noise(seed) for seed, name in enumerate(("flair", "t2", "t1", "t1ce"))}
    sitk.WriteImage(sitk.JoinSeries([to_image(scan) for scan in scans.values()]), tmp_path / "p1.nii.gz")
    answer("flair, T2, t1, t1ce")
    panel.load(tmp_path / "p1.nii.gz")
    assert_shown(panel, scans)


@pytest.mark.parametrize(("name", "kind"), [("ct_7", "CT"), ("7", "")])
def test_a_heart_scan_gets_its_type_only_if_its_name_says_it(panel, tmp_path, name, kind):
    scans = write_case(tmp_path / "a" / "b", f"{name}_image.nrrd", ["scan"])
    panel.load(tmp_path / "a" / "b")
    assert_shown(panel, scans)
    assert (panel["taskBox"].currentText(), panel.kind_box.currentText()) == ("Whole heart", kind)


def test_a_damaged_file_or_an_empty_folder_loads_nothing(panel, tmp_path):
    write_case(tmp_path / "a", "p1_{}.nii.gz")
    (tmp_path / "a" / "p1_t2.nii.gz").write_text("broken")
    (tmp_path / "empty").mkdir()
    for path, cause in (("a", "p1_t2"), ("a/p1_t2.nii.gz", "p1_t2"), ("empty", "no scans for the brain")):
        panel.load(tmp_path / path)
        assert cause in panel.text("errorLabel") and studies.scans() == []


def test_a_folder_of_too_many_files_is_not_searched(panel, tmp_path, monkeypatch):
    monkeypatch.setattr("MultiModalSegUI.panels.segment.case_loader._MOST_FILES", 3)
    write_case(tmp_path / "a", "p1_{}.nrrd")
    panel.load(tmp_path / "a")
    assert "over 3 files" in panel.text("errorLabel") and studies.scans() == []


def test_a_sequence_that_lies_beside_the_loaded_ones_is_offered(panel, tmp_path):
    scans = write_case(tmp_path, "p1_{}.nii.gz")
    write_case(tmp_path, "p2_{}.nii.gz", seed=9)
    write_case(tmp_path, "._p1_{}.nii.gz", ["t2"])
    for name in ("t1ce", "t1", "flair"):
        slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / f"p1_{name}.nii.gz"), f"p1_{name}")
    assert panel.text("hintLabel") == "In this case's folder, but not loaded: T2."
    panel.click("missingButton")
    assert_shown(panel, scans)
    assert panel.text("hintLabel") == "" and not panel["missingButton"].isVisible()
    panel.pick("t2", None)
    assert not panel["missingButton"].isVisible()


def test_one_file_brings_the_offer_of_the_others(panel, tmp_path):
    scans = write_case(tmp_path, "p1_{}.nii.gz")
    panel.load(tmp_path / "p1_t2.nii.gz")
    assert list(panel.inputs()) == ["t2"]
    panel.click("missingButton")
    assert_shown(panel, scans)


def test_results_are_named_for_the_case_or_the_series(panel):
    task = panel.shown.scans.task
    (series,) = add_dicom_study("Patient A", ["5: AX T1 MPRAGE POST"])
    assert studies.case_name(series, task) == "Series 5"
    assert studies.case_name(add_scan("p1_t1ce"), task) == "p1"


def test_a_case_can_be_read_before_anything_is_installed():
    modules = {
        line.split()[1]
        for name in ("panels/segment/case_loader.py", "scene/scan_loading.py")
        for line in (MODULE_FILE.parent / "MultiModalSegUI" / name).read_text().splitlines()
        if line.strip().startswith("from MultiModalSegLib")
    }
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    root = MODULE_FILE.parents[1]
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
    assert "SimpleITK" in loaded
    assert not {"torch", "monai", "safetensors", "psutil", "tqdm", "filelock", "matplotlib"} & set(loaded)


def test_a_case_with_a_ct_and_an_mr_loads_both_and_starts_on_the_first(panel, tmp_path):
    scans = write_case(tmp_path / "p1", "p1_{}.nrrd", ("ct", "mr"))
    panel.load(tmp_path / "p1")
    assert_shown(panel, {"scan": scans["ct"]})
    assert panel.kind_box.currentText() == "CT" and len(studies.scans()) == 2
