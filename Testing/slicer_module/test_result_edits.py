"""A result in the Segment tab: its figures follow its edits, and so do its report and its exports."""

import numpy as np
import pytest
import slicer
from drawn_results import BRAIN, GRID, add_drawn_result, doubtful_finding, two_tumours
from MultiModalSegUI.scene import figures, geometry, segment_voxels
from PyQt5 import QtCore, QtTest
from slicer_standin.qt_module import QFileDialog

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.labels.label_maps import read_label_map
from slicer_module.driver import ROOT
from slicer_module.scenes import add_label_map, add_scan, labels_on, put_under, rigid, save_and_reopen


@pytest.fixture
def result(panel, tmp_path):
    node = add_drawn_result(tmp_path, two_tumours(), left_out=[doubtful_finding()])
    panel.shown.result.choose(node)
    return panel.shown.result.get()


def cells(panel, name):
    panel.wait()
    table = panel[name]
    return [[table.item(r, c).text() for c in range(table.columnCount())] for r in range(table.rowCount())]


def click_row(panel, name, row):
    panel.wait()
    table = panel[name]
    table.scrollToItem(table.item(row, 0))
    place = table.visualItemRect(table.item(row, 0)).center()
    QtTest.QTest.mouseClick(table.viewport(), QtCore.Qt.LeftButton, pos=place)


def labels_of(result):
    return labels_on(result.node, result.scan, BRAIN)


def erase_small_tumour(node):
    mask = two_tumours().voxels_zyx == 2
    mask[:, :, :30] = False
    segment_voxels.replace_masks(node, {"ED": Volume(mask, GRID)})


def test_the_tables_follow_an_edit_while_the_module_is_closed(panel, result):
    assert panel.table()["Whole tumour"] == 33 and not panel.text("editedLabel")
    assert [row[:2] for row in cells(panel, "lesionsTable")] == [
        ["1, left", "32.00"],
        ["2, right", "1.00"],
        ["Left out", "1.00"],
    ]
    panel.module_widget.exit()
    erase_small_tumour(result.node)
    assert panel.table()["Whole tumour"] == 32 and panel.text("editedLabel") == "Edited"
    assert cells(panel, "lesionsTable")[0][0] == "1, left"
    assert figures.stored(result.node).provenance.edited
    assert figures.table_of(result.node).GetCellText(3, 1) == "32"


def test_a_clicked_lesion_is_drawn_and_its_lines_follow_a_move(panel, result):
    click_row(panel, "lesionsTable", 1)
    for shift_mm in (0, 3):
        put_under(rigid(0, (shift_mm, 0, 0)), result.node, result.scan).SetName("moved")
        if shift_mm:  # without a head in the scan there is no midline to find
            assert cells(panel, "lesionsTable")[1][0] == "2"
        longest, across = map(slicer.util.arrayFromMarkupsControlPoints, lines())
        lengths_mm = (np.linalg.norm(one[0] - one[1]) for one in (longest, across))
        assert cells(panel, "lesionsTable")[1][2] == "{:.1f} \N{MULTIPLICATION SIGN} {:.1f}".format(
            *lengths_mm
        )
        assert longest.mean(axis=0)[:2] == pytest.approx((shift_mm - 14, -14), abs=1)
        if not shift_mm:
            red = slicer.util.getNode("vtkMRMLSliceNodeRed")
            assert red.GetSliceOffset() == pytest.approx(longest[0, 2])
    lines()[0].SetName("Mine")
    panel.click("sampleButton")
    assert [line.GetName() for line in lines()] == ["Mine"]


def lines():
    return slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")


def test_a_removed_lesion_joins_what_surrounds_it_and_can_be_restored(panel, result, tmp_path):
    panel.select("lesionBox", "Enhancing tumour: 2 lesions")
    assert [row[3] for row in cells(panel, "lesionsTable")] == ["measurable", "too small", ""]
    click_row(panel, "lesionsTable", 1)
    panel.click("removeButton")
    expected = two_tumours().voxels_zyx
    expected[10, 26:28, 44:46] = 2
    assert np.array_equal(labels_of(result), expected)
    assert panel.table()["Enhancing tumour"] == 4 and panel.text("editedLabel") == "Edited"

    click_row(panel, "lesionsTable", 0)
    save_and_reopen(tmp_path)
    assert [row[0] for row in cells(panel, "lesionsTable")] == ["1, left", "Left out", "Removed ET"]
    assert len(lines()) == 2 and panel["lesionsTable"].item(0, 0).isSelected()
    assert panel["lesionBox"].currentText() == "Enhancing tumour: 1 lesion"
    click_row(panel, "lesionsTable", 2)
    panel.click("restoreButton")
    assert np.array_equal(labels_of(panel.shown.result.get()), two_tumours().voxels_zyx)
    assert panel.table()["Enhancing tumour"] == 4.03 and not panel.text("editedLabel")


def test_a_result_can_lose_every_lesion_and_get_them_back(panel, result):
    for _ in range(2):
        click_row(panel, "lesionsTable", 0)
        panel.click("removeButton")
    assert set(panel.table().values()) == {0} and not segment_voxels.masks_of(result.node)
    for _ in range(2):
        click_row(panel, "lesionsTable", len(cells(panel, "lesionsTable")) - 1)
        panel.click("restoreButton")
    assert np.array_equal(labels_of(result), two_tumours().voxels_zyx)


def test_a_left_out_finding_is_restored_in_its_place_after_a_transform_was_hardened(panel, result):
    assert "was left out" in panel.text("warningLabel")
    put_under(rigid(30, (10, 0, 4)), result.node, result.scan)
    result.node.HardenTransform()
    result.scan.HardenTransform()
    click_row(panel, "lesionsTable", 2)
    panel.click("restoreButton")
    expected = two_tumours().voxels_zyx
    expected[14:19, 30:35, 10:15] = 2
    assert np.array_equal(labels_of(result), expected)
    assert panel.table()["Whole tumour"] == 34 and not panel.text("warningLabel")


def test_a_segment_of_the_users_own_is_named_and_not_counted(panel, result):
    key = result.node.GetSegmentation().AddEmptySegment("", "Segment_4")
    mask = np.zeros(GRID.shape_zyx, bool)
    mask[:3, 36:, :3] = True
    segment_voxels.replace_masks(result.node, {key: Volume(mask, GRID)})
    assert panel.table()["Whole tumour"] == 33 and "Segment_4" in panel.text("warningLabel")


def test_figures_that_cannot_be_taken_again_say_so(panel, result):
    result.node.GetSegmentation().RemoveAllSegments()
    panel.wait()
    assert "has no segments" in panel.text("measureErrorLabel") and not panel["volumesTable"].isEnabled()
    assert figures.table_of(result.node).GetColumnName(1) == "ml, out of date"


def test_a_loaded_label_map_is_measured_by_its_convention(panel):
    labels = two_tumours().voxels_zyx
    labels[9:11, 15:17, 44:46] = 1
    scan = add_scan("scan", labels.astype(np.int16), np.diag([2.0, 2, 2, 1]))
    label_map = add_label_map("case_seg", scan, np.where(labels == 3, 4, labels).astype(np.uint8))
    panel["resultSelector"].choose(label_map)
    assert panel.table()["Enhancing tumour"] == 3.97 and "BraTS" in panel.text("resultLabel")
    assert not panel.text("editedLabel")
    panel.select("conventionBox", "Plain numbers")
    assert list(panel.table().values()) == [0.06, 28.97, 3.97] and not panel["lesionArea"].isVisible()


def test_a_heart_is_indexed_once_height_and_weight_are_given(panel, tmp_path):
    heart = builtin_task("heart")
    panel.shown.result.choose(add_drawn_result(tmp_path, Volume(two_tumours().voxels_zyx // 2, GRID), heart))
    assert cells(panel, "volumesTable")[0][1:] == ["33.00", "34.6"]
    for box, value in (("heightBox", 180), ("weightBox", 80)):
        panel[box].setValue(value)
        panel[box].editingFinished.emit()
    save_and_reopen(tmp_path)
    assert cells(panel, "volumesTable")[0][1:] == ["33.00", "34.6", "16.5", "17.3"]
    assert panel["heightBox"].value() == 180


def test_the_report_and_an_export_hold_the_edit_and_say_so(panel, result, tmp_path):
    erase_small_tumour(result.node)
    put_under(rigid(0, (40, 0, 0)), result.node, result.scan)
    QFileDialog.names += [str(tmp_path / "Müller.HTML"), str(tmp_path / "out")]
    for button in ("reportButton", "exportButton"):
        panel.click(button)
        panel.wait()
        assert panel.text("statusLabel").startswith("Wrote"), panel.text("errorLabel")
    page = (tmp_path / "Müller.HTML").read_text(encoding="utf-8")
    assert (
        "Edited" in page
        and "32.0" in page
        and "was left out" in page
        and "post" not in page.split("base64")[0]
    )
    (file,) = (tmp_path / "out").glob("*.nii.gz")
    written = read_label_map(file)
    assert written.provenance.state == "edited" and written.volume.grid.matches(GRID)
    assert np.array_equal(written.volume.voxels_zyx, labels_of(result))
    panel.select("formatBox", "RTSTRUCT")
    panel.click("exportButton")
    assert "did not come from DICOM" in panel.text("errorLabel")


def test_labels_of_one_patient_are_not_reported_with_the_scans_of_another(panel, result, tmp_path):
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    for name, node in (("A", result.node), ("B", result.scan)):
        tree.CreateItem(tree.CreateSubjectItem(tree.GetSceneItemID(), name), node)
    QFileDialog.names += [str(tmp_path / "report.pdf"), str(tmp_path)]
    for button in ("reportButton", "exportButton"):
        panel.click(button)
        assert "different patients" in panel.text("errorLabel")


def test_a_scene_of_release_0_3_keeps_its_table_and_gets_live_figures(panel):
    assert slicer.mrmlScene.ReadFromMRB(str(ROOT / "Testing" / "released" / "0.3.0" / "scene.mrb"))
    result = panel.shown.result.get()
    saved = dict(figures.volumes_of_0_3(result.node))
    assert panel.table() == saved and list(result.scans) == list(BRAIN.input_names)
    click_row(panel, "lesionsTable", 0)
    panel.click("removeButton")
    assert panel.table()["Whole tumour"] < saved["Whole tumour"] / 2
    assert dict(figures.volumes_of_0_3(result.node)) == saved and panel.text("editedLabel") == "Edited"


def test_scans_are_shown_as_registered_once_and_can_be_put_back(panel, head, tmp_path):
    def place(scan):
        return (geometry.local_to_world(scan) @ geometry.ijk_to_local(scan))[:3]

    flair = head["flair"]
    users = put_under(rigid(10, (5, 20, 0)), *head.values())
    right = place(flair)
    flair.SetOrigin(np.add(flair.GetOrigin(), (0, 28, 0)))
    as_loaded = place(flair)
    first = labels_on(panel.segment(), head["t1ce"], BRAIN)
    registered = place(flair)
    assert registered[:, 3] == pytest.approx(right[:, 3], abs=2)
    assert "FLAIR 28 mm" in panel.text("registeredLabel") and panel["registeredBox"].isChecked()

    assert np.array_equal(labels_on(panel.segment(), head["t1ce"], BRAIN), first)
    assert np.allclose(place(flair), registered) and "resampled" not in panel.text("resultLabel")
    assert flair.GetParentTransformNode().GetParentTransformNode() is users

    save_and_reopen(tmp_path)
    flair = panel.inputs()["flair"]
    for expected in (as_loaded, registered):
        panel.click("registeredBox")
        assert np.allclose(place(flair), expected, atol=1e-2)
    flair.HardenTransform()
    panel["resultSelector"].choose(panel.shown.result.get().node)
    assert np.allclose(place(flair), registered, atol=1e-2)
