"""A compact, read-only table of figures, on a QTableWidget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import qt

from .styling import Colour, plain_tip, swatch


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    colours: Sequence[Colour] | None = None  # shown beside the first cell
    warning: str = ""  # the tool tip of its figures


class FigureTable:
    """The first `text_columns` share the spare width. The others hold numbers, aligned to the right."""

    def __init__(self, widget: Any, most_rows: int = 12) -> None:
        self._widget, self._most_rows = widget, most_rows
        self._shown: object = None
        widget.editTriggers = qt.QAbstractItemView.NoEditTriggers
        widget.selectionBehavior = qt.QAbstractItemView.SelectRows
        widget.selectionMode = qt.QAbstractItemView.SingleSelection
        widget.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
        widget.showGrid = widget.wordWrap = False
        widget.horizontalHeader().highlightSections = False
        rows = widget.verticalHeader()
        rows.visible = False
        rows.minimumSectionSize = rows.defaultSectionSize = widget.fontMetrics().height() + 3

    def show(self, titles: Sequence[str], rows: Sequence[Row], text_columns: int = 1) -> None:
        """Showing the same again keeps the user's selection; other content starts without one."""
        if (shown := (list(titles), list(rows), text_columns)) == self._shown:
            return
        self._shown, widget = shown, self._widget
        widget.clear()
        widget.columnCount, widget.rowCount = len(titles), len(rows)
        header = widget.horizontalHeader()
        for column, title in enumerate(titles):
            is_text = column < text_columns
            widget.setHorizontalHeaderItem(column, _item(title, is_text))
            mode = qt.QHeaderView.Stretch if is_text else qt.QHeaderView.ResizeToContents
            header.setSectionResizeMode(column, mode)
            for index, row in enumerate(rows):
                item = _item(row.cells[column], is_text)
                if column == 0 and row.colours is not None:
                    item.setIcon(swatch(row.colours))
                if row.warning and not is_text:
                    item.setToolTip(plain_tip(row.warning))
                widget.setItem(index, column, item)
        body = widget.verticalHeader().defaultSectionSize * min(len(rows), self._most_rows)
        widget.setFixedHeight(header.sizeHint.height() + body + 2 * widget.frameWidth)


def _item(text: str, is_text: bool) -> Any:
    item = qt.QTableWidgetItem(text)
    item.setTextAlignment(int((qt.Qt.AlignLeft if is_text else qt.Qt.AlignRight) | qt.Qt.AlignVCenter))
    if is_text:
        item.setToolTip(plain_tip(text))
    return item
