"""The script for `Slicer --python-script`, and that every way in gives the same voxels."""

import json
import shutil
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from dicom_samples import write_series
from later_exams import coarse_head
from MultiModalSegUI import headless, locations
from MultiModalSegUI.scene.geometry import labelled_box_ras

import MultiModalSegLib
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from slicer_module.driver import HEADLESS, MODULE_FILE, ROOT, SELF_TEST, run_here, run_in_new_slicer
from slicer_module.scenes import labels_on, load_scans

BRAIN = builtin_tasks()["brain"]


def test_click_script_and_python_call_give_the_same_voxels(shared_data, panel, tmp_path):
    case = shared_data / "originals" / "brain" / "BraTS2021_00495"
    expected = MultiModalSegLib.segment(case, device="cpu").labels
    assert expected.any()

    load_scans(case)
    panel.select("deviceBox", "CPU")
    assert list(panel.inputs()) == list(BRAIN.input_names)
    assert np.array_equal(labels_on(panel.segment(), panel.inputs()["t1ce"], BRAIN), expected)

    done = run_in_new_slicer(tmp_path, HEADLESS, "segment", case, "-o", "out.nii.gz", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out.nii.gz")), expected)


def test_a_cohort_with_a_bad_case_exits_2_and_still_saves_its_scene(panel, tmp_path):
    for name, scan in synthetic_head()[0].items():
        write_volume(scan, tmp_path / "cohort" / f"good_{name}.nrrd")
    (tmp_path / "cohort" / "bad_t1.nrrd").write_text("not an image")
    done = run_in_new_slicer(
        tmp_path, HEADLESS, "segment", "cohort", "--save-scene", "scene.mrb", "-o", "out"
    )
    assert done.returncode == 2, done.stderr
    assert "bad_t1.nrrd" in done.stdout

    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    (segmentation,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    written = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "out" / "good.nii.gz"))
    assert written.any()
    assert np.array_equal(labels_on(segmentation, panel.inputs()["t1ce"], BRAIN), written)
    assert segmentation.GetSegmentation().GetSegment("ED").GetName() in panel.table()
    for name in ("Red", "Green", "Yellow"):
        view = slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceCompositeNode")
        assert view.GetBackgroundVolumeID() == panel.inputs()["t1ce"].GetID()
    red = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode")
    assert (red.GetLayoutLabel(), red.GetOrientation()) == ("R", "Axial")
    lowest, highest = labelled_box_ras(segmentation)
    assert lowest[2] < red.GetSliceOffset() < highest[2]


def test_a_scene_from_files_with_any_names_reopens_with_their_roles(panel, tmp_path):
    write_volume(synthetic_head()[0]["flair"], tmp_path / "series 6.nrrd")
    files = ["--flair", tmp_path / "series 6.nrrd", "-o", tmp_path / "out.seg.nrrd"]
    files += ["--save-scene", tmp_path / "s.mrb"]
    assert run_here(HEADLESS, "segment", *files, "--other-python", sys.executable) == 0
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "s.mrb"))
    assert {slot: volume.GetName() for slot, volume in panel.inputs().items()} == {"flair": "series 6"}
    assert list(panel.table()) == ["Whole tumour"]


def test_a_scene_from_dicom_holds_the_series(panel, tmp_path):
    flair = synthetic_head()[0]["flair"]
    write_series(flair, tmp_path / "exam", 4, "Ax FLAIR")
    files = [tmp_path / "exam", "-o", tmp_path / "out.nrrd", "--save-scene", tmp_path / "s.mrb"]
    assert run_here(HEADLESS, "segment", *files, "--other-python", sys.executable) == 0
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "s.mrb"))
    assert np.array_equal(slicer.util.arrayFromVolume(panel.inputs()["flair"]), flair.voxels_zyx)


def test_labels_are_measured_exported_and_followed(tmp_path):
    scans, labels = coarse_head()
    exam, file, out = tmp_path / "exam", tmp_path / "labels.nrrd", tmp_path / "out"
    write_series(scans["flair"], exam, 4, "Ax FLAIR")
    write_volume(labels, file)
    for command in (
        ["measure", file, "--json", out / "measures.json"],
        ["export", file, "--scan", exam, "--format", "dcm", "--name", "labels", "-o", out],
        ["follow", exam, exam, "--labels", file, file, "-o", out],
    ):
        assert run_here(HEADLESS, *command, "--other-python", sys.executable) == 0
    whole_ml = np.count_nonzero(labels.voxels_zyx) * labels.grid.voxel_ml
    exported = MultiModalSegLib.measure(out / "labels.dcm").rows
    measured, changes = (json.loads((out / name).read_text()) for name in ("measures.json", "change.json"))
    for rows, key in ((measured, "volume_ml"), (exported, "volume_ml"), (changes, "later_ml")):
        assert next(row[key] for row in rows if row["structure"] == "WT") == pytest.approx(whole_ml)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["help", "segment"], 0, "--flair"),
        ([], 2, "--save-scene"),
        (["segment", "--save-scene"], 2, "expected one argument"),
        (["models", "--save-scene", "x.mrb"], 2, "goes with the segment command"),
        (["models", "--other-python", "absent-python"], 2, "is not a program"),
        (["segment", "--flair", "absent.nii.gz", "-o", "x.nii.gz"], 2, "absent.nii.gz"),
    ],
)
def test_exit_codes(arguments, code, message, capsys):
    assert run_here(HEADLESS, *arguments) == code
    printed = "".join(capsys.readouterr())
    assert message in printed and "Traceback" not in printed


def test_packages_are_not_installed_unasked(capsys, tmp_path, monkeypatch, session):
    monkeypatch.setattr(locations, "REQUIREMENTS", tmp_path / "requirements.txt")
    locations.REQUIREMENTS.write_text("absent-package")
    assert run_here(HEADLESS, "models") == 2
    assert "--install-packages" in capsys.readouterr().err
    assert run_here(HEADLESS, "models", "--install-packages") == 2
    assert "Still not installed: absent-package" in capsys.readouterr().err
    assert session.questions == []


def test_a_fault_still_ends_slicer(monkeypatch):
    monkeypatch.setattr(headless, "run", lambda *_: 1 / 0)
    assert run_here(HEADLESS, "models") == 1


@pytest.mark.parametrize(("script", "argument", "code"), [(HEADLESS, "help", 0), (SELF_TEST, "--wrong", 2)])
def test_a_script_finds_the_library_of_a_source_tree(script, argument, code, tmp_path):
    tree = shutil.copytree(MODULE_FILE.parent, tmp_path / "tree" / "MultiModalSeg").parent
    (tree / "MultiModalSegLib").symlink_to(locations.LIBRARY)
    (tmp_path / "MultiModalSegLib.py").write_text("raise ImportError")  # hides one that pip has installed
    done = run_in_new_slicer(tmp_path, tree / script.relative_to(ROOT), argument)
    assert done.returncode == code, done.stderr


def test_the_scripts_are_ascii():
    assert HEADLESS.read_bytes().isascii() and SELF_TEST.read_bytes().isascii()
