"""Drawing a small plot into a label, on the theme's own background."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import qt

LINE = 16  # of text, in pixels
_GRID = (128, 128, 128, 110)
_RIGHT, _BOTTOM = 10, 18


@dataclass(frozen=True)
class Plot:
    """Places are shares of the axes, from 0 to 1."""

    painter: Any
    ink: Any
    left: int
    top: int
    across: int
    down: int

    def x_of(self, share: float) -> int:
        return round(self.left + self.across * share)

    def write(self, text: str, x: int, y: int, width: int, alignment: Any) -> None:
        self.painter.setPen(self.ink)
        self.painter.drawText(x, y, width, LINE, int(alignment), text)

    def curve(self, shares: Sequence[tuple[float, float]], colour: Any) -> Any:
        """Return the pixel at which it ends."""
        pen = qt.QPen(colour)
        pen.setWidth(2)
        self.painter.setPen(pen)
        places = [qt.QPointF(self.left + self.across * x, self.top + self.down * (1 - y)) for x, y in shares]
        for start, end in pairwise(places):
            self.painter.drawLine(start, end)
        return places[-1]


def text_colour(label: Any) -> Any:
    return label.palette.color(qt.QPalette.Active, qt.QPalette.WindowText)


@contextmanager
def plot_in(label: Any, height: int, left: int, top: int, highest: float, tick: str) -> Iterator[Plot]:
    """The upright axis runs from 0 to `highest`, and `tick` is the format of its numbers."""
    width = max(label.width, 120)
    picture = qt.QPixmap(width, height)
    picture.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter(picture)
    plot = Plot(painter, text_colour(label), left, top, width - left - _RIGHT, height - top - _BOTTOM)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        font = qt.QFont()
        font.setPixelSize(LINE - 4)
        painter.setFont(font)
        for share in (0, 0.5, 1):
            y = round(top + plot.down * (1 - share))
            painter.setPen(qt.QColor(*_GRID))
            painter.drawLine(left, y, plot.x_of(1), y)
            plot.write(tick.format(share * highest), 0, y - LINE // 2, left - 4, qt.Qt.AlignRight)
        yield plot
    finally:
        painter.end()
    label.setPixmap(picture)
