"""What all tabs share: the dock's width, and fields that line up and can be emptied."""

import sys

import pytest
from MultiModalSegUI.runtime import interpreter
from PyQt5 import QtCore, QtWidgets
from slicer_standin.application import DOCK_WIDTH, fit_to_dock
from slicer_standin.widgets import ctkCollapsibleButton

from slicer_module.scenes import add_exam, add_user_model

LONG = "a_very_long_name_" * 5


@pytest.mark.parametrize("tab", ["Segment", "Compare", "Train"])
def test_long_names_neither_widen_the_dock_nor_push_anything_out_of_it(panel, tab):
    add_user_model(LONG, panel.shown.scans.task, summary=LONG)
    add_exam(LONG)
    panel.module_widget.enter()
    panel.tick(LONG)
    panel.open_tab(tab)
    for fold in panel.window.findChildren(ctkCollapsibleButton):
        fold.setCollapsed(False)
    panel["errorLabel"].setText(LONG)
    panel["errorLabel"].show()
    panel.session.process_events()
    assert fit_to_dock(panel.window) == DOCK_WIDTH
    panel.session.process_events()
    assert panel["choicesArea"].width() >= panel["choicesArea"].minimumSizeHint().width()
    assert panel["errorLabel"].minimumWidth() <= panel["errorLabel"].width() < DOCK_WIDTH


def test_the_task_and_its_inputs_line_up(panel):
    boxes = panel["choicesArea"].findChildren(QtWidgets.QComboBox)
    assert len(boxes) == 5
    assert len({(box.mapTo(panel.window, QtCore.QPoint()).x(), box.width()) for box in boxes}) == 1


def test_an_emptied_other_python_means_slicers_own(panel):
    for text in (sys.executable, "/", ""):
        panel["pythonPath"].edit.setText(text)
        assert interpreter.other_python() == text


def test_an_emptied_data_set_cannot_be_trained_on(panel):
    panel.open_tab("Train")
    panel["nameEdit"].setText("mine")
    for text in ("x", ""):
        panel["dataPath"].edit.setText(text)
        assert panel["startButton"].isEnabled() == panel["checkButton"].isEnabled() == bool(text)
