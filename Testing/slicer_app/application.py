"""What a check is given: the running Slicer, to work with the mouse and keyboard and to look at."""

import os
import sys
import time
from contextlib import contextmanager

import numpy as np
import qt
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from slicer_app.launch import OTHER_PYTHON, SlicerRun

THEMES = ("Light Slicer", "Dark Slicer")
WINDOW_SIZE = (1366, 700)  # a 1366x768 screen, less a title bar and a task bar
DOCK_WIDTH = 400


class Application:
    """Each check starts on an empty scene, in the light theme, with the module closed.

    It fails if a callback raises an exception, or if a dialog opens that `answering` does not expect.
    A widget is given as itself, or by its name in the open tab. `folder` is the check's own, and empty.
    """

    def __init__(self, folder):
        self.folder = folder
        self.window = slicer.util.mainWindow()
        self._escaped, self._answer = [], None
        self._dialog_watch = qt.QTimer()
        self._dialog_watch.connect("timeout()", self._on_dialog)

    def __enter__(self):
        self.folder.mkdir()
        self._hook, sys.excepthook = sys.excepthook, lambda kind, error, trace: self._escaped.append(error)
        self._dialog_watch.start(200)
        qt.QSettings().setValue("MultiModalSeg/OtherPython", os.environ.get(OTHER_PYTHON, ""))
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        slicer.util.setPythonConsoleVisible(False)
        slicer.modules.sequences.setToolBarVisible(False)  # an earlier check's cine may have shown it
        self.set_theme(THEMES[0])
        self.window.resize(*WINDOW_SIZE)
        self.settle()
        return self

    def __exit__(self, kind, error, trace):
        try:
            slicer.util.selectModule("Data")
            slicer.mrmlScene.Clear()
            self.settle()
        finally:
            self._dialog_watch.stop()
            sys.excepthook = self._hook
        if self._escaped:
            raise self._escaped[0]

    def __getitem__(self, widget):
        return slicer.util.findChild(self.tabs.currentWidget(), widget) if isinstance(widget, str) else widget

    @property
    def module(self):
        """The module's Python widget."""
        return slicer.util.getModuleWidget("MultiModalSeg")

    @property
    def tabs(self):
        return self.module.tabs.widget

    @property
    def dock(self):
        return slicer.util.findChild(self.window, "PanelDockWidget")

    def open_tab(self, title):
        """Opens the module too, and asks for a dock of `DOCK_WIDTH`, which a wide panel would overrule."""
        slicer.util.selectModule("MultiModalSeg")
        titles = [self.tabs.tabText(index) for index in range(self.tabs.count)]
        self.tabs.setCurrentIndex(titles.index(title))
        self.settle()
        self.window.resizeDocks([self.dock], [DOCK_WIDTH], qt.Qt.Horizontal)
        self.settle()

    def set_theme(self, name):
        (panel,) = slicer.util.findChildren(
            slicer.app.settingsDialog(), className="qSlicerSettingsStylesPanel"
        )
        panel.currentStyle = name
        self.settle()

    def settle(self, seconds=0.2):
        """Runs the event loop, so that timers fire and views get their size and are drawn."""
        end = time.monotonic() + seconds
        for _ in range(3):
            slicer.app.processEvents()
        while time.monotonic() < end:
            time.sleep(0.01)
            slicer.app.processEvents()
        qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.DeferredDelete)

    def wait_until(self, condition, limit_s=600):
        deadline = time.monotonic() + limit_s
        self.settle()
        while not condition():
            assert time.monotonic() < deadline, "The condition never came true."
            self.settle()

    def run(self, button):
        """Clicks a button that starts a job, and waits for the job to succeed."""
        self.click(button)
        self.wait_until(lambda: not self["cancelButton"].visible)
        assert not self.text("errorLabel"), self.text("errorLabel")

    def click(self, widget, at=None):
        """By default near the left end, since a tick box ignores clicks beside its text."""
        widget = self[widget]
        assert widget.visible and widget.enabled, f"{widget.objectName} cannot be clicked"
        point = qt.QPointF(qt.QPoint(8, widget.height // 2) if at is None else at)
        left, none = qt.Qt.LeftButton, qt.Qt.NoButton
        for kind, held in ((qt.QEvent.MouseButtonPress, left), (qt.QEvent.MouseButtonRelease, none)):
            qt.QApplication.sendEvent(widget, qt.QMouseEvent(kind, point, left, held, qt.Qt.NoModifier))
        self.settle()

    def select(self, box, text):
        box = self[box]
        index = box.findText(text)
        assert box.enabled and index >= 0, f"{box.objectName} does not offer {text}"
        box.setCurrentIndex(index)
        box.activated(index)
        self.settle()

    def tick(self, tick_list, text, ticked=True):
        (item,) = self[tick_list].findItems(text, qt.Qt.MatchExactly)
        item.setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)
        self.settle()

    def type(self, field, text):
        """Replaces the text of a line edit or a path field, key by key."""
        field = self[field]
        edit = (
            field
            if field.inherits("QLineEdit")
            else slicer.util.findChildren(field, className="QLineEdit")[0]
        )
        qt.QApplication.sendEvent(edit, qt.QFocusEvent(qt.QEvent.FocusIn))  # or a completer crashes Slicer
        edit.selectAll()
        for key, letter in [(qt.Qt.Key_Delete, ""), *((0, letter) for letter in str(text))]:
            qt.QApplication.sendEvent(edit, qt.QKeyEvent(qt.QEvent.KeyPress, key, qt.Qt.NoModifier, letter))
        if popup := qt.QApplication.activePopupWidget():  # the path's completer
            popup.hide()
        self.settle()

    def text(self, label):
        return self[label].text if self[label].visible else ""

    def is_in_sight(self, widget):
        """Whether all of the widget can be seen without scrolling."""
        widget = self[widget]
        seen = widget.visibleRegion().boundingRect()
        return widget.visible and (seen.width(), seen.height()) == (widget.width, widget.height)

    def picture(self, widget, file=None):
        """The widget as it is drawn, as rows from the top, columns and RGB. `file` keeps it as a PNG."""
        self.settle()
        slicer.util.forceRenderAllViews()
        file = str(file or self.folder / "picture.png")
        assert self[widget].grab().save(file)
        reader = vtk.vtkPNGReader()
        reader.SetFileName(file)
        reader.Update()
        columns, rows, _ = reader.GetOutput().GetDimensions()
        pixels = vtk_to_numpy(reader.GetOutput().GetPointData().GetScalars())
        return np.array(pixels.reshape(rows, columns, -1)[::-1, :, :3], dtype=int)

    @contextmanager
    def answering(self, answer):
        """`answer` is called with each modal dialog that opens meanwhile, and must close it."""
        self._answer = answer
        try:
            yield
        finally:
            self._answer = None

    def in_another_slicer(self, function, *arguments, extension):
        """Calls a function of a check file in a new Slicer, with its `Application` and these strings."""
        name, environment = f"{function.__module__}:{function.__name__}", slicer.util.startupEnvironment()
        run = SlicerRun([name], self.folder / function.__name__, environment, extension, arguments)
        try:
            failure = run.failure_of(name)
        finally:
            run.stop()
        assert not failure, failure

    def _on_dialog(self):
        dialog = qt.QApplication.activeModalWidget()
        if dialog is None or dialog.inherits("QProgressDialog"):
            return
        if self._answer:
            self._answer(dialog)
        else:
            words = dialog.text if dialog.inherits("QMessageBox") else dialog.windowTitle
            self._escaped.append(AssertionError(f"An unexpected dialog opened: {words}"))
            dialog.close()
