"""A list with tick boxes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import qt


class TickList:
    def __init__(self, widget: Any, on_change: Callable[[list[Any]], None]) -> None:
        self._widget = widget
        self._items: list[tuple[Any, str]] = []
        widget.connect("itemChanged(QListWidgetItem*)", lambda item: on_change(self._ticked()))

    def show(self, titles: Mapping[Any, str], ticked: Collection[Any]) -> None:
        """`ticked` and the list that `on_change` gets hold keys of `titles`."""
        self._widget.blockSignals(True)
        if list(titles.items()) != self._items:
            self._items = list(titles.items())
            self._widget.clear()
            self._widget.addItems(list(titles.values()))
        for row, key in enumerate(titles):
            self._widget.item(row).setCheckState(qt.Qt.Checked if key in ticked else qt.Qt.Unchecked)
        self._widget.blockSignals(False)

    def _ticked(self) -> list[Any]:
        rows = enumerate(self._items)
        return [key for row, (key, _) in rows if self._widget.item(row).checkState() == qt.Qt.Checked]
