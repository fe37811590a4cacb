"""The panels' common look: it fits a narrow dock, and reads in Slicer's light and dark themes."""

import html
from collections.abc import Sequence
from typing import Any

import qt

Colour = Sequence[float]  # red, green and blue, from 0 to 1

# Translucent, so that the theme's own text colour can be read on them.
_BANNER = "background: rgba({0}, 45); border-left: 3px solid rgb({0}); padding: 3px;"
ERROR_STYLE = _BANNER.format("209, 69, 59")
HINT_STYLE = _BANNER.format("230, 159, 0")

_LONGEST_TITLE = "T1 with contrast: "
_NARROWEST_FIELD = 60
_FIELDS = ("QComboBox", "qMRMLNodeComboBox", "ctkPathLineEdit", "QLineEdit", "QSpinBox", "QAbstractItemView")
_SWATCH = 12


def adapt(widget: Any) -> None:
    """Give a widget or a form the common look. `load_panel` and `Form` do so for all of theirs."""
    if widget.inherits("QFormLayout"):
        _line_up(widget)
    elif any(map(widget.inherits, _FIELDS)) or (widget.inherits("QLabel") and widget.wordWrap):
        widget.minimumWidth = _NARROWEST_FIELD  # in place of the width of its longest entry or word
    if widget.inherits("QCheckBox") or widget.inherits("QListWidget"):
        _outline_tick_boxes(widget)


def title_width(widget: Any) -> int:
    """Of the first column of every form, so that the fields of separate forms line up."""
    return int(widget.fontMetrics().horizontalAdvance(_LONGEST_TITLE, -1))


def set_elided(label: Any, text: str, width: int) -> None:
    """Text that is too long loses its middle, and the tool tip has all of it."""
    shown = label.fontMetrics().elidedText(text, qt.Qt.ElideMiddle, width)
    label.textFormat = qt.Qt.PlainText
    label.text = shown
    label.toolTip = "" if shown == text else plain_tip(text)


def plain_tip(text: str) -> str:
    """A tool tip is read as markup if it looks like markup."""
    return f"<p>{html.escape(text)}</p>"


def swatch(colours: Sequence[Colour]) -> Any:
    """An icon with a stripe of each colour. With none it is blank, and keeps its row's text in line."""
    picture = qt.QPixmap(_SWATCH, _SWATCH)
    picture.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter(picture)
    for index, colour in enumerate(colours):
        left = index * _SWATCH // len(colours)
        painter.fillRect(left, 0, _SWATCH - left, _SWATCH, to_qt(colour))
    painter.end()
    icon = qt.QIcon(picture)
    icon.addPixmap(picture, qt.QIcon.Selected)  # or a selected row would tint it
    return icon


def to_qt(colour: Colour) -> Any:
    return qt.QColor(*(round(255 * part) for part in colour))


def _line_up(form: Any) -> None:
    for row in range(form.rowCount()):
        item = form.itemAt(row, qt.QFormLayout.LabelRole)
        if item is not None:
            item.widget().minimumWidth = max(title_width(item.widget()), item.widget().sizeHint.width())


def _outline_tick_boxes(widget: Any) -> None:
    """Slicer's style outlines a box in a darker shade of the window, which the dark theme hides."""
    palette = qt.QPalette()
    palette.setColor(qt.QPalette.Window, qt.QColor("#c0c0c0"))
    widget.setPalette(palette)
