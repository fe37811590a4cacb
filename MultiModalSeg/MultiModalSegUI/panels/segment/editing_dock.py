"""Keeps the result's tables in sight while Segment Editor has the module panel."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from ...scene import results


class EditingDock:
    """It borrows `tables` from the panel, whose `home` layout holds nothing else.

    They lie below the views: beside them, they would make the window wider than a laptop's screen.
    """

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
        page, back = qt.QWidget(), qt.QPushButton("Back")
        back.objectName, back.toolTip = "backButton", "Back to MultiModalSeg"
        back.connect("clicked()", lambda: slicer.util.selectModule("MultiModalSeg"))
        layout = qt.QHBoxLayout(page)
        layout.setContentsMargins(4, 0, 4, 0)
        layout.addWidget(self._tables, 1)
        layout.addWidget(back, 0, qt.Qt.AlignTop)
        self._arrange(qt.QBoxLayout.LeftToRight, qt.Qt.AlignTop, stretch=1)
        page.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Maximum)
        dock.setWidget(page)
        self._window.addDockWidget(qt.Qt.BottomDockWidgetArea, dock)

    def _arrange(self, direction: Any, alignment: Any, stretch: int) -> None:
        layout = self._tables.layout()
        layout.setDirection(direction)
        for index in range(layout.count()):
            layout.itemAt(index).setAlignment(alignment)
            layout.setStretch(index, stretch)
        layout.invalidate()

    def _give_back(self) -> None:
        dock, self._dock = self._dock, None
        if dock is not None:
            self._arrange(qt.QBoxLayout.TopToBottom, 0, stretch=0)
            self._home.addWidget(self._tables)
            self._window.removeDockWidget(dock)
            dock.deleteLater()
