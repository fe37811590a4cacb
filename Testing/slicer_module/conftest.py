"""Starts the stand-in on import, because the extension's code imports `qt` and `slicer.packaging`."""

import sys
import tempfile
from pathlib import Path

import pytest

pytest.importorskip("slicer", reason="slicer-core is not installed")

import slicer
from PyQt5 import QtCore
from slicer_standin import application

from slicer_module.driver import MODULE_FILE, Panel

_FOLDER = tempfile.TemporaryDirectory(prefix="slicer-standin-")
_SESSION = application.start(Path(_FOLDER.name))
_MODULE, _ = application.load_module(MODULE_FILE)


@pytest.fixture(autouse=True)
def session(tmp_path, monkeypatch):
    """An empty scene, default settings, and no models but the bundled ones."""
    monkeypatch.setenv("MULTIMODALSEG_HOME", str(tmp_path / "home"))
    # Qt and VTK report an exception in a callback through this hook, and carry on.
    escaped = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: escaped.append(error))
    _SESSION.questions.clear()
    _SESSION.accepts_questions = True
    yield _SESSION
    slicer.mrmlScene.Clear()
    _SESSION.process_events()
    QtCore.QSettings().clear()
    if escaped:
        raise escaped[0]


@pytest.fixture(scope="package")
def shared_logic():
    """One worker for the tests that leave it running, as each start imports torch anew."""
    logic = _MODULE.MultiModalSegLogic()
    yield logic
    logic.stop()
    _MODULE.shared_measurer().stop()


@pytest.fixture
def open_panel(session, shared_logic, monkeypatch):
    """Opens the module as a user does."""
    monkeypatch.setattr(_MODULE, "MultiModalSegLogic", lambda: shared_logic)
    panels = []

    def open_one():
        panels.append(Panel(session, application.open_widget(_MODULE)))
        return panels[-1]

    yield open_one
    shared_logic.runner.cancel()
    for panel in panels:
        panel.close()


@pytest.fixture
def panel(open_panel):
    return open_panel()


@pytest.fixture
def head(panel):
    panel.click("sampleButton")
    return panel.inputs()
