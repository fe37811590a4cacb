"""A small plot in a label. Plot nodes would put a run, which belongs to the computer, into the scene."""

from collections.abc import Sequence
from typing import Any

import qt

from MultiModalSegLib.training.runs.status import Point

from ...scene.compare.plots import COLOURS
from ..plots import LINE, plot_in
from ..styling import to_qt

_HEIGHT, _LEFT, _TOP = 110, 32, 22
_MOST_POINTS = 400


def draw_plot(label: Any, title: str, points: Sequence[Point], highest: float | None = None) -> None:
    """One line for each fold, over the steps, from 0 to `highest`."""
    highest = highest or max((point.value for point in points), default=0) or 1
    last_step = max((point.step for point in points), default=1)
    with plot_in(label, _HEIGHT, _LEFT, _TOP, highest, "{:.2g}") as plot:
        latest = f": {points[-1].value:.3f}" if points else ""
        plot.write(title + latest, 0, 2, plot.x_of(1), qt.Qt.AlignHCenter)
        if points:
            plot.write(f"step {last_step}", _LEFT, _HEIGHT - LINE - 2, plot.across, qt.Qt.AlignRight)
        for fold in {point.fold for point in points}:
            own = [point for point in points if point.fold == fold]
            shown = (*own[:: len(own) // _MOST_POINTS + 1], own[-1])
            colour = to_qt(COLOURS[fold % len(COLOURS)])
            end = plot.curve(
                [(point.step / last_step, point.value / highest) for point in shown],
                colour.lighter(150) if plot.ink.lightness() > 128 else colour,
            )
            plot.painter.drawEllipse(end, 1.5, 1.5)
