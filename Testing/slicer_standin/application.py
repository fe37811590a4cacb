"""Turns this process into something that a scripted module takes for Slicer."""

import importlib
import os
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import slicer
from PyQt5 import QtCore, QtWidgets

from . import pip_module, qt_module, scripted_module, widgets
from .pythonqt import WrappedClass, wrap
from .scene import Core, make_core

DOCK_WIDTH = 400
_SCROLL_BAR = 15


class Application(QtWidgets.QApplication):
    """`qSlicerApplication`, as it is without a main window."""

    INVOKABLE = ("applicationLogic", "layoutManager", "startupEnvironment", "testingEnabled")
    startupCompleted = QtCore.pyqtSignal()
    temporaryPath = QtCore.pyqtProperty(str, lambda self: self._core.application_logic.GetTemporaryPath())
    startupWorkingPath = QtCore.pyqtProperty(str, lambda self: self._startup_folder)

    def __init__(self, core: Core) -> None:
        super().__init__(["Slicer"])
        self._startup_folder = str(Path.cwd())
        self._core = core

    def applicationLogic(self) -> Any:
        return self._core.application_logic

    def layoutManager(self) -> Any:
        return self._core.layout_manager

    def startupEnvironment(self) -> QtCore.QProcessEnvironment:
        return QtCore.QProcessEnvironment.systemEnvironment()

    def testingEnabled(self) -> bool:
        return False


@dataclass
class Session:
    """What a test sees of the application."""

    core: Core
    application: Application
    temporary_folder: Path
    questions: list[str] = field(default_factory=list)
    accepts_questions: bool = True

    def process_events(self) -> None:
        self.application.processEvents()
        self.application.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)
        self.application.processEvents()

    def wait_until(self, condition: Callable[[], object], limit_s: float = 600) -> None:
        """Run the event loop until the condition holds. The limit only stops a hang."""
        deadline = time.monotonic() + limit_s
        self.process_events()
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("The condition never came true.")
            time.sleep(0.02)
            self.process_events()

    def _answer(self, text: str, detailedText: str = "", **_: Any) -> int:
        self.questions.append(f"{text}\n{detailedText}")
        return QtWidgets.QMessageBox.Ok if self.accepts_questions else QtWidgets.QMessageBox.Cancel


def start(folder: Path, main_window: bool = True) -> Session:
    """Call once in a process. Settings, temporary files and `PythonSlicer` all live in the folder."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    temporary_folder = folder / "temporary"
    temporary_folder.mkdir(parents=True)
    core = make_core(temporary_folder, main_window)
    session = Session(core, Application(core), temporary_folder)
    font = session.application.font()
    font.setPixelSize(13)  # as on a desktop; with no display, Qt's is a quarter larger
    session.application.setFont(font)
    session.application.setOrganizationName("StandIn")
    QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
    QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(folder))
    _add_launcher(folder / "bin")

    slicer.app = wrap(session.application)
    slicer.mrmlScene = core.scene
    slicer.modules = SimpleNamespace(
        **{name.lower(): SimpleNamespace(logic=lambda it=logic: it) for name, logic in core.logics.items()}
    )
    slicer.modules.sequences.setToolBarActiveBrowserNode = lambda browser: None  # there is no tool bar
    slicer.qMRMLNodeComboBox = WrappedClass(widgets.qMRMLNodeComboBox)
    slicer.util.messageBox = session._answer
    sys.modules["qt"] = qt_module
    for name, module in (("ScriptedLoadableModule", scripted_module), ("packaging", pip_module)):
        sys.modules[f"slicer.{name}"] = module
        setattr(slicer, name, module)
    return session


def _add_launcher(folder: Path) -> None:
    """`PythonSlicer` is a launcher that stays alive above the interpreter, and so is this script."""
    folder.mkdir()
    launcher = folder / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def load_module(file: Path) -> tuple[ModuleType, Any]:
    """Load a scripted module as Slicer does, with only its own folder added to the path."""
    sys.path.insert(0, str(file.parent))
    python_module = importlib.import_module(file.stem)
    return python_module, getattr(python_module, file.stem)(scripted_module.ModuleDescription())


def open_widget(python_module: ModuleType) -> Any:
    """Build the module's panel and enter it."""
    parent = QtWidgets.QWidget()
    QtWidgets.QVBoxLayout(parent)
    widget = getattr(python_module, f"{python_module.__name__}Widget")(wrap(parent))
    widget.setup()
    parent.show()
    widget.enter()
    return widget


def fit_to_dock(window: QtWidgets.QWidget) -> int:
    """Gives a module the width that Slicer would, which is never less than it prefers. Returns the dock's."""
    width = max(DOCK_WIDTH, window.sizeHint().width() + _SCROLL_BAR)
    window.resize(width - _SCROLL_BAR, window.height())
    return width
