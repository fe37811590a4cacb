"""Correct, with a real worker and a click model that takes whatever looks like the clicked voxel."""

import numpy as np
import pytest
import slicer
from click_samples import two_balls, write_click_model
from drawn_results import add_drawn_result
from MultiModalSegUI import correcting
from MultiModalSegUI.scene import figures, scan_loading, segment_voxels, sequences

from MultiModalSegLib import refine
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.models.folder import open_model
from slicer_module.scenes import add_segmentation, dice, labels_on, put_under, rigid, save_and_reopen

HEART = builtin_task("heart")
SCAN, (FIRST, SECOND) = two_balls()
IN_FIRST, IN_SECOND = (19.5, 30, 30), (129, 30, 30)


@pytest.fixture
def model(tmp_path, monkeypatch):
    model = open_model(write_click_model(tmp_path / "model", "heart"))
    monkeypatch.setattr(correcting, "click_model_for", lambda task: model)
    return model


@pytest.fixture
def result(panel, model, tmp_path):
    """The first ball is the left ventricle."""
    scans = {"mr": scan_loading.add_volume(SCAN, "p_mr")}
    panel.shown.result.choose(
        add_drawn_result(tmp_path, Volume(FIRST * np.uint8(3), SCAN.grid), HEART, scans)
    )
    return panel.shown.result.get()


def start(panel):
    panel.click("correctButton")
    panel.wait()
    assert panel["correctButton"].isChecked(), panel.text("errorLabel") + panel.text("correctError")


def stroke(panel, title, *places_lps_mm, ctrl=False):
    """In the red view, which is put on the first place."""
    panel.select("targetBox", title)
    view = slicer.app.layoutManager().sliceWidget("Red").sliceView()
    node, mouse = view.mrmlSliceNode(), view.interactor()
    node.SetDimensions(600, 600, 1)
    node.SetFieldOfView(300, 300, 1)
    points = np.array([(-x, -y, z, 1) for x, y, z in places_lps_mm])
    node.JumpSliceByCentering(*points[0, :3])
    pixels = np.linalg.solve(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), points.T).T
    events = ["LeftButtonPress", *["MouseMove"] * (len(pixels) - 1), "LeftButtonRelease"]
    for event, (x, y, _, _) in zip(events, [*pixels, pixels[-1]], strict=True):
        mouse.SetEventInformation(round(x), round(y), ctrl, False)
        mouse.InvokeEvent(f"{event}Event")


def labels_of(panel):
    panel.session.wait_until(lambda: not panel.shown.correct.busy)
    panel.wait()
    result = panel.shown.result.get()
    return labels_on(result.node, result.scan, HEART)


def test_clicks_give_the_voxels_of_refine_and_are_measured_undone_and_redone(panel, result, model, tmp_path):
    before, first_ml = labels_of(panel), panel.table()["Left ventricle"]
    start(panel)
    stroke(panel, "Right ventricle", IN_SECOND)
    stroke(panel, "Left ventricle", IN_FIRST, ctrl=True)  # it waits for the first
    corrected = labels_of(panel)
    write_volume(SCAN, tmp_path / "scan.nii")
    clicks = [("add", "RV", IN_SECOND), ("remove", "LV", IN_FIRST)]
    headless = refine(tmp_path / "0.seg.nrrd", {"mr": tmp_path / "scan.nii"}, clicks, model=model.folder)
    assert np.array_equal(corrected, headless.labels) and dice(corrected, SECOND) > 0.95
    assert panel.table()["Right ventricle"] == pytest.approx(first_ml, rel=0.05)
    assert "Corrected" in panel.text("editedLabel") and "Removed" in panel.text("correctStatus")
    for _ in clicks:
        panel.click("undoButton")
    assert np.array_equal(labels_of(panel), before) and not panel.text("editedLabel")
    assert not panel["undoButton"].isEnabled()
    for _ in clicks:
        panel.click("redoButton")
    assert np.array_equal(labels_of(panel), corrected)

    stroke(panel, "Left ventricle", (-20, 30, 30))
    assert panel.text("correctError") == "That place is outside the scan."
    panel.click("correctButton")
    stroke(panel, "Left ventricle", IN_FIRST)
    assert np.array_equal(labels_of(panel), corrected)


def test_painting_is_kept_by_clicks_and_in_a_saved_scene(panel, result, tmp_path):
    painted = SECOND & (np.arange(SECOND.shape[2]) > 90)
    segment_voxels.replace_masks(result.node, {"LA": Volume(painted, SCAN.grid)})
    panel.session.wait_until(lambda: result.node.GetAttribute("MultiModalSeg.Painted"))
    save_and_reopen(tmp_path)
    panel.wait()
    start(panel)
    stroke(panel, "Right ventricle", IN_SECOND)
    labels = labels_of(panel)
    assert np.array_equal(labels == 2, painted) and dice(labels == 5, SECOND & ~painted) > 0.95


def test_a_scribble_corrects_a_moved_segmentation_from_elsewhere_and_spares_its_other_segments(panel, model):
    panel.select("taskBox", HEART.title)
    scan = scan_loading.add_volume(SCAN, "p_mr")
    node = add_segmentation("Theirs", scan, {"Left ventricle": FIRST, "A note": SECOND})
    put_under(rigid(0, (0, 0, 40)), scan, node)
    panel.wait()
    panel.shown.result.choose(node)
    panel.wait()
    start(panel)
    stroke(panel, "Right atrium", (129, 30, 70), (99, 30, 70))
    labels = labels_of(panel)
    assert (labels[20, 20, 66:87] == 4).all() and (labels[SECOND] == 4).mean() > 0.9
    for title, mask in (("Left ventricle", FIRST), ("A note", SECOND)):
        key = node.GetSegmentation().GetSegmentIdBySegmentName(title)
        assert np.array_equal(slicer.util.arrayFromSegmentBinaryLabelmap(node, key, scan) > 0, mask)


def test_overlapping_regions_stay_nested(panel, tmp_path, monkeypatch):
    model = open_model(write_click_model(tmp_path / "model"))
    monkeypatch.setattr(correcting, "click_model_for", lambda task: model)
    scan = scan_loading.add_volume(SCAN, "p_t1ce")
    titles = ("Whole tumour", "Tumour core", "Enhancing tumour")
    node = add_segmentation("Theirs", scan, dict.fromkeys(titles, FIRST))
    panel.wait()
    panel.shown.result.choose(node)
    panel.wait()
    start(panel)
    stroke(panel, "Enhancing tumour", IN_SECOND)
    stroke(panel, "Whole tumour", IN_FIRST, ctrl=True)
    labels_of(panel)
    for key in map(node.GetSegmentation().GetSegmentIdBySegmentName, titles):
        assert dice(slicer.util.arrayFromSegmentBinaryLabelmap(node, key, scan), SECOND) > 0.95


def test_correcting_a_cine_stops_it_and_each_click_changes_the_phase_on_show_alone(panel, result):
    def phases_with(key):
        return [key in segment_voxels.masks_of(one) for one in sequences.items(result.node)]

    panel.wait()
    sequences.make_volume_proxy(result.scan, [SCAN.voxels_zyx + shift for shift in range(3)])
    sequences.make_proxy(result.node, range(3), result.scan)
    sequences.play(result.node, True)
    start(panel)
    assert not sequences.is_playing(result.node)
    for phase, title, value in ((2, "Right ventricle", 5), (3, "Right atrium", 4)):
        sequences.show_phase(result.node, phase)
        panel.wait()
        stroke(panel, title, IN_SECOND)
        panel.wait()  # for that phase's scan to be prepared
        assert dice(labels_of(panel) == value, SECOND) > 0.95
    assert phases_with("RV") == [False, True, False] and phases_with("RA") == [False, False, True]
    curve = figures.stored(result.node).function.curves_ml["RV"]
    assert curve[0] == curve[2] == 0 < curve[1]
    panel.click("undoButton")
    labels_of(panel)
    assert not panel["undoButton"].isEnabled() and not any(phases_with("RA")) and phases_with("RV")[1]
