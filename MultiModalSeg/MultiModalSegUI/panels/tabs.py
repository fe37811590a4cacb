"""The module's panels as tabs. Only the one on show is entered."""

from collections.abc import Mapping
from typing import Any, Protocol

import qt
import slicer

_NARROWEST = 340


class Panel(Protocol):
    widget: Any

    def enter(self) -> None: ...

    def exit(self) -> None: ...


class _HeightKeeper(qt.QObject):
    """Keeps a widget as tall as its wrapped text needs, so that the dock scrolls and does not squeeze it.

    Once a module has been left and opened again, Slicer's dock no longer asks it for that height.
    """

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            widget.minimumHeight = max(0, widget.heightForWidth(widget.width))
        return False


class _ThemeKeeper(qt.QObject):
    """A label with a style sheet keeps its old text colour when the theme changes, until it gets it anew."""

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.PaletteChange:
            for label in slicer.util.findChildren(widget, className="QLabel"):
                if style := label.styleSheet:
                    label.styleSheet = ""
                    label.styleSheet = style
        return False


class Tabs:
    def __init__(self, panels: Mapping[str, Panel]) -> None:
        self._panels = list(panels.values())
        self._entered: Panel | None = None
        self.widget = qt.QTabWidget()
        # Slicer widens its dock to a module's preferred width, which any long name or sentence inflates.
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        self.widget.minimumWidth = _NARROWEST
        self._keepers = _HeightKeeper(), _ThemeKeeper()
        for keeper in self._keepers:
            self.widget.installEventFilter(keeper)
        for title, panel in panels.items():
            page = qt.QWidget()
            layout = qt.QVBoxLayout(page)
            layout.setContentsMargins(0, 0, 0, 0)
            layout.addWidget(panel.widget)
            self.widget.addTab(page, title)
        self.widget.connect("currentChanged(int)", lambda index: self.enter())

    def enter(self) -> None:
        self.exit()
        self._entered = shown = self._panels[self.widget.currentIndex]
        for panel in self._panels:  # Otherwise every tab is as tall as the tallest.
            panel.widget.visible = panel is shown
        shown.enter()

    def exit(self) -> None:
        if self._entered is not None:
            self._entered.exit()
            self._entered = None
