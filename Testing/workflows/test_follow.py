"""`follow` on the synthetic head. Most tests give labels and coarse scans, so that no network runs."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from dicom_samples import FLAIR, write_series
from exam_changes import saved
from later_exams import coarse_head, grafted, in_pose, scanned_again

from MultiModalSegLib import InputError, follow, measure
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.steadying import confirm_changed
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.io.own_folder import OwnFolder
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.longitudinal import likeness
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from MultiModalSegLib.workflows.follow_exams import GivenExam, shared_inputs

IN_TUMOUR, ELSEWHERE = np.array([100, 80, 74]), np.array([42, 110, 78])


def row(rows, structure, lesion=None):
    return next(one for one in rows if (one["structure"], one["lesion"]) == (structure, lesion))


def dicom_exam(folder, date, pose=0, **tags):
    """A FLAIR series, and its labels beside its folder."""
    scans, labels = coarse_head()
    scan = in_pose(scans["flair"], 6 * pose)
    write_series(scan, folder, 3, "FLAIR", f"1.2.{pose + 1}", StudyDate=date, **FLAIR | tags)
    write_volume(Volume(labels.voxels_zyx, scan.grid), folder.with_suffix(".nrrd"))
    return folder


def test_a_second_exam_changes_only_by_its_new_lesion(tmp_path):
    scans = {name: scan for name, scan in synthetic_head()[0].items() if name in ("t1ce", "flair", "t2")}
    later = scanned_again(grafted(scans, IN_TUMOUR, ELSEWHERE, 1.5), seed=0)
    del later["t2"]
    result = follow([saved(scans, tmp_path / "a"), saved(later, tmp_path / "b")], tmp_path / "out")
    rows = json.loads((tmp_path / "out" / "change.json").read_text())
    assert rows == result.rows
    assert [one["status"] for one in rows if one["structure"] == "WT" and one["lesion"]] == ["matched", "new"]
    assert abs(row(rows, "WT", 1)["change_percent"]) < 2
    assert row(rows, "WT", 2)["later_ml"] == pytest.approx(1.5, abs=0.8)
    assert [list(exam.inputs) for exam in result.course.exams] == [["t1ce", "flair"]] * 2
    measured = measure(result.labels[1]).rows
    assert row(measured, "WT")["volume_ml"] == pytest.approx(row(rows, "WT")["later_ml"])
    assert row(measured, "WT", 1)["side_from"] == "scan"
    assert "no brain after surgery" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_dicom_dates_order_the_exams_and_no_identifier_gets_out(tmp_path, capsys):
    dates = {"Körper März": "20260301", "first": "20260101", "second": "20260131"}
    exams = [dicom_exam(tmp_path / name, date, pose) for pose, (name, date) in enumerate(dates.items())]
    labels, output = [str(exam.with_suffix(".nrrd")) for exam in exams], tmp_path / "out"
    assert main(["follow", *map(str, exams), "-o", str(output), "--labels", *labels]) == 0
    assert "Exam 3, day 59: Körper März" in capsys.readouterr().out
    whole = row(json.loads((output / "change.json").read_text()), "WT")
    assert (whole["earlier_exam"], whole["later_exam"], whole["days"]) == (1, 3, 59)
    assert whole["change_percent"] == pytest.approx(0, abs=0.01)
    assert {one["days"] for one in json.loads((output / "steps.json").read_text())} == {30, 29}
    for name in ("change.json", "steps.json", "thresholds.json", "measures.csv", "report.html"):
        text = (output / name).read_text(encoding="utf-8")
        assert not any(word in text for word in ("Körper", "P0042", "2026-0", "20260"))

    scan = coarse_head()[0]["flair"]
    first, last = (in_pose(scan, degrees).grid.to_lps_mm(np.array([30, 20, 50])) for degrees in (6, 0))
    moved = sitk.ReadTransform(output / "transforms" / "exam3.tfm").TransformPoint(first.tolist())
    assert moved == pytest.approx(last, abs=0.5)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PatientID": "P0043"}, "patient IDs"),
        ({"PatientID": "", "PatientName": "Other^One"}, "patient names"),
    ],
)
def test_two_patients_are_refused_by_their_tags(tmp_path, tags, cause):
    exams = [dicom_exam(tmp_path / "a", "20260101"), dicom_exam(tmp_path / "b", "20260201", 1, **tags)]
    with pytest.raises(InputError, match=cause):
        follow(exams, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_forced_report_of_two_patients_names_neither(tmp_path):
    exams = [
        dicom_exam(tmp_path / name, "", pose, PatientID=name) for pose, name in enumerate(("P71", "P72"))
    ]
    follow(exams, tmp_path / "out", labels=[exam.with_suffix(".nrrd") for exam in exams], force=True)
    page = re.sub(r"base64,[^\"]*", "", (tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert "different patient IDs" in page and "P71" not in page and "P72" not in page


def test_two_patients_are_refused_by_their_anatomy_unless_forced(tmp_path):
    scans, labels = coarse_head()
    voxels = scans["flair"].voxels_zyx
    other = Volume(
        np.where(voxels > 0, np.roll(voxels[::-1], (5, 9, 7), (0, 1, 2)).clip(200), 0), labels.grid
    )
    exams = [
        saved({"flair": scan}, tmp_path / name)["flair"]
        for name, scan in (("a", scans["flair"]), ("b", other))
    ]
    write_volume(labels, tmp_path / "labels.nrrd")
    given = {"labels": [tmp_path / "labels.nrrd"] * 2}
    with pytest.raises(InputError, match=r"Exam 2.*two different patients") as refusal:
        follow(exams, tmp_path / "out", **given)
    assert refusal.value.notes[0].code == "different-patients" and not (tmp_path / "out").exists()
    notes = follow(exams, tmp_path / "out", force=True, **given).course.all_notes
    assert any(note.is_warning and note.code == "different-patients" for note in notes)


def test_faulty_orders_dates_and_labels_are_refused(tmp_path):
    a, b, c = (
        dicom_exam(tmp_path / "all" / n, date, pose)
        for pose, (n, date) in enumerate(zip("abc", ("", "20260301", "20260101"), strict=True))
    )
    for exams, options, cause in (
        ([a], {}, "2 to 30 exams"),
        ([a, b, c], {}, "not given in order of time"),
        (tmp_path / "all", {}, "no dates put them in order"),
        ([a, b], {"dates": ["2026-01-01"]}, "list of 2"),
        ([a, b], {"dates": ["01/02/2026", None]}, "not a date"),
        ([a, b], {"labels": [b.with_suffix(".nrrd"), a.with_suffix(".nrrd")]}, "another exam's"),
    ):
        with pytest.raises(InputError, match=cause):
            follow(exams, tmp_path / "out", **options)


def test_exams_need_a_sequence_in_common_unless_they_have_labels(tmp_path):
    one, other = (GivenExam(1, Case("", {name: tmp_path})) for name in ("flair", "t2"))
    with pytest.raises(InputError, match="no sequence in common"):
        shared_inputs([one, other], builtin_task("brain"))
    assert shared_inputs([one, replace(other, labels=tmp_path)], builtin_task("brain")) == (["flair"], [])


def test_gain_and_noise_are_no_change_but_a_small_lesion_is():
    scans, labels = coarse_head()
    scans = {"t1ce": scans["t1ce"]}
    later = scanned_again(grafted(scans, IN_TUMOUR, ELSEWHERE, 0.2), seed=0, degrees=0, shift_mm=0)["t1ce"]
    coil = np.linspace(0.85, 1.15, labels.grid.shape_zyx[2], dtype=np.float32)
    before, after = (
        {"t1ce": MaskedScan.of_foreground(one)}
        for one in (scans["t1ce"], Volume(later.voxels_zyx * coil, labels.grid))
    )
    tumour = Volume(labels.voxels_zyx > 0, labels.grid)
    weight = resampled(likeness(before, after, np.eye(4), tumour).unchanged, labels.grid).voxels_zyx
    assert weight[tumour.voxels_zyx].mean() > 0.95
    assert weight[*(ELSEWHERE[::-1] // 2)] == 0


@pytest.mark.parametrize("outputs", [Outputs("sigmoid", ("WT", "TC", "ET")), Outputs()])
def test_a_doubtful_finding_is_believed_only_where_the_scans_have_changed(outputs):
    grid, changed, same = Grid.upright((8, 8, 20), (1, 1, 1)), np.s_[2:5, 2:5, 2:5], np.s_[2:5, 2:5, 14:17]
    whole, nothing, difference = (torch.zeros(grid.shape_zyx) for _ in range(3))
    whole[changed], whole[same], difference[changed], difference[same] = 0.6, 0.6, 2, 0.3
    channels = [whole, nothing, nothing] if outputs.channels else [1 - whole, nothing, whole, nothing]
    found = Probabilities(torch.stack(channels), grid, builtin_task("brain"), outputs)
    confirm_changed(found, Volume(difference.numpy(), grid))
    after = found.any_structure()
    assert after[changed].min() > 0.9 and after[same].numpy() == pytest.approx(0.6)
    assert torch.equal(after > 0, whole > 0)


def test_a_new_run_removes_its_old_files_and_keeps_what_a_person_changed(tmp_path):
    def run(*names):
        with OwnFolder(tmp_path, ".list.json", []).replaced() as draft:
            for name in names:
                (draft / name).write_text(str(names))

    run("kept", "stale", "edited")
    (tmp_path / "edited").write_text("mine")
    with pytest.raises(InputError, match="edited is not as MultiModalSeg wrote it"):
        run("kept", "edited")
    assert "stale" in (tmp_path / "kept").read_text()
    run("kept")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".list.json", "edited", "kept"]
    assert (tmp_path / "edited").read_text() == "mine"
