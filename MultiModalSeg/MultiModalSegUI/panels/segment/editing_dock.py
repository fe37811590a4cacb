"""Keeps the result's tables in sight while Segment Editor has the module panel."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from ...scene import results

_WIDTH = 330


class EditingDock:
    """It borrows `tables` from the panel, whose `home` layout holds nothing else."""

    def __init__(self, tables: Any, home: Any, node: Callable[[], Any]) -> None:
        self._tables, self._home, self._node = tables, home, node
        self._dock: Any = None
        self._window = slicer.util.mainWindow()
        if self._window:
            self._window.moduleSelector().connect("moduleSelected(QString)", self._on_module)

    def close(self) -> None:
        if self._window:
            self._window.moduleSelector().disconnect("moduleSelected(QString)", self._on_module)
            self._give_back()
            self._window = None

    def _on_module(self, name: str) -> None:
        node = self._node()
        if name == "SegmentEditor" and node and results.editor().GetSegmentationNode() is node:
            self._borrow(node.GetName())
        else:
            self._give_back()

    def _borrow(self, title: str) -> None:
        self._give_back()
        self._dock = dock = qt.QDockWidget(title, self._window)
        dock.objectName = "MultiModalSegMeasures"
        page, back = qt.QWidget(), qt.QPushButton("Back to MultiModalSeg")
        back.objectName = "backButton"
        back.connect("clicked()", lambda: slicer.util.selectModule("MultiModalSeg"))
        layout = qt.QVBoxLayout(page)
        layout.addWidget(self._tables)
        layout.addWidget(back)
        layout.addStretch()
        page.setFixedWidth(_WIDTH)
        dock.setWidget(page)
        self._window.addDockWidget(qt.Qt.RightDockWidgetArea, dock)

    def _give_back(self) -> None:
        dock, self._dock = self._dock, None
        if dock is not None:
            self._home.addWidget(self._tables)
            self._window.removeDockWidget(dock)
            dock.deleteLater()
