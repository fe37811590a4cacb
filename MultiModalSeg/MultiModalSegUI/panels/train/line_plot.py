"""A small plot in a label. Plot nodes would put a run, which belongs to the computer, into the scene."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import qt

from MultiModalSegLib.training.runs.status import Point

from ...scene.compare.plots import COLOURS
from ..styling import to_qt

_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM, LINE = 110, 32, 6, 22, 18, 16
_MOST_POINTS = 400


def text_colour(label: Any) -> Any:
    return label.palette.color(qt.QPalette.Active, qt.QPalette.WindowText)


def draw_plot(label: Any, title: str, points: Sequence[Point], highest: float | None = None) -> None:
    """One line for each fold, over the steps, from 0 to `highest`, on the theme's own background."""
    width = max(label.width, 120)
    across, down = width - _LEFT - _RIGHT, _HEIGHT - _TOP - _BOTTOM
    highest = highest or max((point.value for point in points), default=0) or 1
    last_step = max((point.step for point in points), default=1)
    picture = qt.QPixmap(width, _HEIGHT)
    picture.fill(qt.QColor(0, 0, 0, 0))
    ink = text_colour(label)
    painter = qt.QPainter(picture)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        font = qt.QFont()
        font.setPixelSize(LINE - 4)
        painter.setFont(font)
        for share in (0, 0.5, 1):
            y = round(_TOP + down * (1 - share))
            painter.setPen(qt.QColor(128, 128, 128, 110))
            painter.drawLine(_LEFT, y, _LEFT + across, y)
            write_text(painter, ink, f"{share * highest:.2g}", 0, y - LINE // 2, _LEFT - 4, qt.Qt.AlignRight)
        latest = f": {points[-1].value:.3f}" if points else ""
        write_text(painter, ink, title + latest, 0, 2, width, qt.Qt.AlignHCenter)
        if points:
            write_text(painter, ink, f"step {last_step}", _LEFT, _HEIGHT - LINE - 2, across, qt.Qt.AlignRight)
        for fold in {point.fold for point in points}:
            own = [point for point in points if point.fold == fold]
            places = [
                qt.QPointF(_LEFT + across * point.step / last_step, _TOP + down * (1 - point.value / highest))
                for point in (*own[:: len(own) // _MOST_POINTS + 1], own[-1])
            ]
            colour = to_qt(COLOURS[fold % len(COLOURS)])
            pen = qt.QPen(colour.lighter(150) if ink.lightness() > 128 else colour)
            pen.setWidth(2)
            painter.setPen(pen)
            for start, end in pairwise(places):
                painter.drawLine(start, end)
            painter.drawEllipse(places[-1], 1.5, 1.5)
    finally:
        painter.end()
    label.setPixmap(picture)


def write_text(painter: Any, ink: Any, text: str, x: int, y: int, width: int, alignment: Any) -> None:
    painter.setPen(ink)
    painter.drawText(x, y, width, LINE, int(alignment), text)
