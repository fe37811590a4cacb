"""Clicks through the Train panel, with real training processes."""

import json
import os
import signal

import numpy as np
import pytest
import slicer
from toy_data import QUICK, organs, write_organs

from MultiModalSegLib.models.catalogue import find_model, user_models_folder
from MultiModalSegLib.training.runs.status import read_curves, read_status, request_stop
from slicer_module.scenes import add_scan, add_segmentation, dice

STEPS = 300
SETTINGS = " ".join(
    f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in (QUICK | {"steps": STEPS}).items()
)


@pytest.fixture
def run_folder(session):
    """A run outlives the panel, so a test that fails must end it."""
    folder = user_models_folder() / "balls.run"
    yield folder
    if (status := read_status(folder)) and status.state == "running":
        request_stop(folder)
        session.wait_until(lambda: read_status(folder).state != "running")


def choose_data(panel, folder):
    panel.open_tab("Train")
    panel["dataPath"].edit.setText(str(folder))
    panel.wait()


def add_case_to_scene(seed):
    pet, adc, labels = (volume.voxels_zyx for volume in organs(seed))
    # The toy's arrays run superior, posterior and left.
    upright = [[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    scans = {
        "pet": add_scan("new_pet", pet, np.array(upright)),
        "adc": add_scan("new_adc", adc, np.array(upright)),
    }
    return scans, labels


def test_train_stop_reopen_resume_finish_segment_and_add_the_correction(open_panel, run_folder, tmp_path):
    data, panel = write_organs(tmp_path / "data", 4), open_panel()
    choose_data(panel, data)
    assert "4 labelled cases" in panel.text("foundLabel") and "7, 300" in panel.text("foundLabel")
    assert not panel["startButton"].isEnabled()
    panel["nameEdit"].setText("balls")
    panel["minutesBox"].setValue(0)
    panel["settingsEdit"].setText(SETTINGS)
    panel.click("startButton")
    panel.wait()
    wait_until = panel.session.wait_until
    wait_until(lambda: read_curves(run_folder).get("validation_dice") or panel.text("runErrorLabel"))

    group = panel.shown.run_view.run("balls").pid
    os.killpg(group, signal.SIGSTOP)  # so short a run could otherwise end before the click
    try:
        panel.close()
        panel.module_widget.logic.stop()  # as when Slicer quits
        panel = open_panel()
        panel.open_tab("Train")
        assert panel["runBox"].currentText() == "balls" and panel["overlayPicture"].isVisible()
        panel.click("stopButton")
    finally:
        os.killpg(group, signal.SIGCONT)
    wait_until(panel["resumeButton"].isVisible)
    assert "Stopped" in panel.text("runLabel")
    before, plot = read_curves(run_folder)["loss"], panel["lossPlot"].pixmap().toImage()
    assert before[-1].step < STEPS

    panel.click("resumeButton")
    wait_until(lambda: not panel["stopButton"].isVisible())
    assert "Finished" in panel.text("runLabel"), panel.text("runErrorLabel")
    after = read_curves(run_folder)["loss"]
    assert after[: len(before)] == before and after[-1].step == STEPS
    assert panel["lossPlot"].pixmap().toImage() != plot

    task = find_model("balls").spec.task
    scans, truth = add_case_to_scene(9)
    panel.compare_models(["balls"])
    panel.open_tab("Segment")
    assert panel.inputs() == scans and panel.ticked() == ["balls"]
    result = panel.segment()
    assert dice(slicer.util.arrayFromSegmentBinaryLabelmap(result, "300", scans["adc"]), truth == 300) > 0.8

    choose_data(panel, data)
    assert panel["formArea"].collapsed, "a run that is under way comes first"
    panel["formArea"].setCollapsed(False)
    panel["addArea"].setCollapsed(False)
    panel["labelsSelector"].choose(result)
    panel["caseEdit"].setText("corrected")
    panel.click("addButton")
    panel.wait()
    assert "Added" in panel.text("statusLabel"), panel.text("errorLabel")
    panel.click("checkButton")
    panel.wait()
    assert "5 labelled cases" in panel.text("foundLabel") and task.title in panel.text("foundLabel")

    panel["nameEdit"].setText("Balls")
    panel.click("startButton")
    assert "already" in panel.text("errorLabel")

    stray = add_segmentation("stray", scans["adc"], {"Liver": truth > 0})
    panel["labelsSelector"].choose(stray)
    for name, cause in (("corrected", "already"), ("other", "Liver")):
        panel["caseEdit"].setText(name)
        panel.click("addButton")
        panel.wait()
        assert cause in panel.text("errorLabel")
    assert [path.name for path in data.iterdir() if path.is_dir()] == ["corrected"]


def test_bad_cases_are_listed_and_nothing_starts(panel, tmp_path):
    data = write_organs(tmp_path / "data", 4)
    for name in ("case1_seg", "case2_pet"):
        (data / f"{name}.nii.gz").write_text("broken")
    choose_data(panel, data)
    panel["nameEdit"].setText("balls")
    panel.click("startButton")
    panel.wait()
    assert "case1_seg" in panel.text("errorLabel") and "case2_pet" in panel.text("errorLabel")
    assert not panel["runArea"].isVisible()


def test_editing_the_path_searches_no_folder_above_the_data_set(panel, tmp_path):
    panel.open_tab("Train")
    for text in (tmp_path / "absent", tmp_path):
        panel["dataPath"].edit.setText(str(text))
        assert not panel["cancelButton"].isVisible()
