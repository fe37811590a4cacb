"""A list with tick boxes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import qt

from .styling import plain_tip

_MOST_ROWS = 4


class TickList:
    """As tall as its entries, up to a few. A long entry loses its middle."""

    def __init__(self, widget: Any, on_change: Callable[[list[Any]], None]) -> None:
        self._widget = widget
        self._items: list[tuple[Any, str]] = []
        widget.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
        widget.textElideMode = qt.Qt.ElideMiddle
        widget.selectionMode = qt.QAbstractItemView.NoSelection
        self._fit()
        widget.connect("itemChanged(QListWidgetItem*)", lambda item: on_change(self._ticked()))

    def show(self, titles: Mapping[Any, str], ticked: Collection[Any]) -> None:
        """`ticked` and the list that `on_change` gets hold keys of `titles`."""
        self._widget.blockSignals(True)
        if list(titles.items()) != self._items:
            self._items = list(titles.items())
            self._widget.clear()
            self._widget.addItems(list(titles.values()))
        for row, (key, title) in enumerate(titles.items()):
            self._widget.item(row).setToolTip(plain_tip(title))
            self._widget.item(row).setCheckState(qt.Qt.Checked if key in ticked else qt.Qt.Unchecked)
        self._widget.blockSignals(False)
        self._fit()

    def _fit(self) -> None:
        widget = self._widget
        row_height = max(widget.sizeHintForRow(0), widget.fontMetrics().height())
        widget.setFixedHeight(row_height * min(len(self._items) or 1, _MOST_ROWS) + 2 * widget.frameWidth)

    def _ticked(self) -> list[Any]:
        rows = enumerate(self._items)
        return [key for row, (key, _) in rows if self._widget.item(row).checkState() == qt.Qt.Checked]
