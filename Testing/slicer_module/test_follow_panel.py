"""The Follow up tab: choosing exams, the result's tables, and the linked views."""

import pytest
import slicer
from dicom_samples import FLAIR, noise, write_series
from MultiModalSegUI.scene.meanings import NodeMeaning, set_meaning
from slicer_standin.pythonqt import unwrap
from slicer_standin.qt_module import QFileDialog

from slicer_module.follow_scenes import PLACE_ZYX, add_coarse_exam, centre_voxel_zyx
from slicer_module.scenes import add_exam, save_and_reopen


def cells(table):
    return [[table.item(r, c).text() for c in range(table.columnCount())] for r in range(table.rowCount())]


def slice_views():
    shown = slicer.app.layoutManager().layoutLogic().GetViewNodes()
    return [view for view in shown if view.IsA("vtkMRMLSliceNode")]


def test_the_exams_in_the_scene_are_listed_and_can_be_rearranged(panel):
    panel.open_tab("Follow up")
    assert "exam 1" in panel.text("hintLabel") and not panel["followButton"].isEnabled()
    add_exam("january"), add_exam("april", "t1ce flair")
    assert [row[0] for row in cells(panel["examsTable"])] == [
        "1. january (4 of 4 scans)",
        "2. april (2 of 4 scans)",
    ]
    panel["examsTable"].cellClicked.emit(1, 0)
    panel.click("upButton")
    july = add_exam("july")
    panel.click("addButton")
    assert [row[0].split()[1] for row in cells(panel["examsTable"])] == ["april", "january", "july"]
    panel["examsTable"].cellClicked.emit(0, 0)
    unwrap(panel.shown.form.selectors["t2"]).choose(july["t2"])
    assert panel.shown.form.exam.scans == july and "two exams" in panel.text("hintLabel")
    panel.click("removeButton")
    assert panel["followButton"].isEnabled()


def test_dicom_exams_show_their_dates_and_two_patients_are_refused(panel, tmp_path):
    for number, patient in enumerate(("P1", "P2"), 1):
        tags = FLAIR | {"PatientID": patient, "StudyDate": f"2026010{number}"}
        write_series(noise(number), tmp_path / f"visit{number}", 3, "FLAIR", f"1.2.{number}", **tags)
        panel.load(tmp_path / f"visit{number}")
    panel.open_tab("Follow up")
    assert [row[1] for row in cells(panel["examsTable"])] == ["2026-01-01", "2026-01-02"]
    panel.click("followButton")
    assert "different patient IDs" in panel.text("errorLabel") and "Skip the" in panel.text("errorLabel")


def test_a_follow_up_shows_one_place_in_all_exams_and_survives_saving(panel, tmp_path):
    exams = [add_coarse_exam("april", 9, new_lesion=True), add_coarse_exam("january")]
    panel.open_tab("Follow up")
    for index, ((_, labels), date) in enumerate(zip(exams, ("2026-04-01", "2026-01-01"), strict=True)):
        panel["examsTable"].cellClicked.emit(index, 0)
        unwrap(panel.shown.form.labels_box).choose(labels)
        unwrap(panel.shown.form.date_edit).textEdited.emit(date)
    panel.click("followButton")
    panel.wait()
    assert not panel.text("errorLabel")
    lesions = cells(panel["lesionsTable"])
    assert [row[-1] for row in lesions] == ["0%", "new"] and "A new enhancing" in panel.text(
        "thresholdsLabel"
    )
    assert [view.GetLayoutLabel() for view in slice_views()] == ["Exam 1, day 0", "Exam 2, day 90", "Growth"]

    panel["lesionsTable"].cellClicked.emit(1, 0)
    for view in slice_views():
        assert centre_voxel_zyx(view) == pytest.approx(PLACE_ZYX, abs=0.5)
    first, *others = slice_views()
    first.SetSliceOffset(first.GetSliceOffset() - 10)
    for view in others:
        assert centre_voxel_zyx(view) == pytest.approx(PLACE_ZYX - (5, 0, 0), abs=0.5)
    assert all(scan.GetParentTransformNode() is None for scan, _ in exams)

    panel.click("viewsButton")
    assert "Growth" not in [view.GetLayoutLabel() for view in slice_views()]
    save_and_reopen(tmp_path)
    assert cells(panel["lesionsTable"]) == lesions
    QFileDialog.names.append(str(tmp_path / "report"))
    panel.click("reportButton")
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    "meanings",
    [
        [NodeMeaning({"1": "ET"}), NodeMeaning({"1": "ED"})],
        [NodeMeaning(convention="brats2021"), NodeMeaning(convention="brats2024")],
    ],
)
def test_labels_that_are_said_to_mean_different_things_are_refused(panel, meanings):
    scans = [add_coarse_exam(case)[0] for case in ("january", "april")]
    panel.open_tab("Follow up")
    for index, (scan, meaning) in enumerate(zip(scans, meanings, strict=True)):
        labels = slicer.modules.volumes.logic().CreateAndAddLabelVolume(scan, f"labels {index}")
        slicer.util.arrayFromVolume(labels)[35:42, 50:57, 18:25] = 1
        slicer.util.arrayFromVolumeModified(labels)
        set_meaning(labels, panel.shown.task, meaning)
        panel["examsTable"].cellClicked.emit(index, 0)
        unwrap(panel.shown.form.labels_box).choose(labels)
    panel.click("followButton")
    panel.wait()
    assert "'labels 0' and 'labels 1' are said to mean different things" in panel.text("errorLabel")
