"""A small plot in a label. Plot nodes would put a run, which belongs to the computer, into the scene."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import qt

from MultiModalSegLib.training.runs.status import Point

from ..scene.plots import COLOURS

_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM, _LINE = 150, 36, 10, 24, 20, 16
_MOST_POINTS = 400


def draw_plot(label: Any, title: str, points: Sequence[Point], highest: float | None = None) -> None:
    """One line for each fold, over the steps, from 0 to `highest`."""
    width = max(label.width, 120)
    across, down = width - _LEFT - _RIGHT, _HEIGHT - _TOP - _BOTTOM
    highest = highest or max((point.value for point in points), default=0) or 1
    last_step = max((point.step for point in points), default=1)
    picture = qt.QPixmap(width, _HEIGHT)
    picture.fill(qt.QColor("white"))
    painter = qt.QPainter(picture)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        font = qt.QFont()
        font.setPixelSize(_LINE - 4)
        painter.setFont(font)
        for share in (0, 0.5, 1):
            y = round(_TOP + down * (1 - share))
            painter.setPen(qt.QColor("lightgrey"))
            painter.drawLine(_LEFT, y, _LEFT + across, y)
            _write(painter, f"{share * highest:.2g}", 0, y - _LINE // 2, _LEFT - 4, qt.Qt.AlignRight)
        latest = f": {points[-1].value:.3f}" if points else ""
        _write(painter, title + latest, 0, 2, width, qt.Qt.AlignHCenter)
        if points:
            _write(painter, f"step {last_step}", _LEFT, _HEIGHT - _LINE - 2, across, qt.Qt.AlignRight)
        for fold in {point.fold for point in points}:
            own = [point for point in points if point.fold == fold]
            places = [
                qt.QPointF(_LEFT + across * point.step / last_step, _TOP + down * (1 - point.value / highest))
                for point in (*own[:: len(own) // _MOST_POINTS + 1], own[-1])
            ]
            pen = qt.QPen(qt.QColor(*(round(255 * part) for part in COLOURS[fold % len(COLOURS)])))
            pen.setWidth(2)
            painter.setPen(pen)
            for start, end in pairwise(places):
                painter.drawLine(start, end)
            painter.drawEllipse(places[-1], 1.5, 1.5)
    finally:
        painter.end()
    label.setPixmap(picture)


def _write(painter: Any, text: str, x: int, y: int, width: int, alignment: Any) -> None:
    painter.setPen(qt.QColor("black"))
    painter.drawText(x, y, width, _LINE, int(alignment), text)
