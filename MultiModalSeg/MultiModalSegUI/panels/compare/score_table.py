"""The Compare panel's table: as many of the table node's columns as fit a dock, and a box to choose them."""

import textwrap
from collections.abc import Callable
from itertools import groupby, product
from typing import Any

import qt

from MultiModalSegLib.evaluation.metrics import METRICS

from ...scene.compare.comparison import SceneComparison
from ...scene.compare.score_tables import NAME_TITLES
from ..fields import KeyedBox
from ..figure_table import FigureTable, Row

_DICE = METRICS["dice"].title
_HD95 = METRICS["hd95_mm"].title
_SHORT_TITLE, _LINE_LETTERS = 14, 16
_SHADE = (128, 128, 128, 30)  # translucent, for either theme


class ScoreTable:
    def __init__(self, ui: Any, on_row: Callable[[int], None]) -> None:
        self._table = FigureTable(ui.scoresTable)
        self._metrics = KeyedBox(ui.metricBox, self._on_metric)
        self._metric = ""
        self._comparison: SceneComparison | None = None
        self._widget = ui.scoresTable
        ui.scoresTable.connect("cellClicked(int,int)", lambda row, column: on_row(row))

    def show(self, comparison: SceneComparison) -> None:
        if comparison != self._comparison:
            self._comparison = comparison
            self._widget.clearSelection()
            self._widget.scrollToTop()
        columns = comparison.columns()
        names = [title for title in columns if title in NAME_TITLES.values()]
        # A cohort's figures come with their SD, and agreement with two names: one figure fills the width.
        always = [] if comparison.is_cohort or len(names) > 2 else [_DICE]
        offered = [title for title in columns if title not in (*names, *always)]
        chosen = next(title for title in (self._metric, _DICE, _HD95, *offered) if title in offered)
        self._metrics.show({title: " and ".join([*always, title]) for title in offered}, chosen)
        titles = [*names, *always, chosen]
        rows: list[Row] = []
        spans = []
        for structure, group in groupby(
            zip(*(columns[title] for title in titles), strict=True), lambda cells: cells[0]
        ):
            own = [cells[1:] for cells in group]
            title, colours = comparison.look_of(structure)
            if len(own) > 1:
                spans.append((len(rows), len(own)))
                title = _wrapped(title, len(own))
            rows += [Row([title, *cells], colours) for cells in own]
        self._table.show([_heading(title) for title in titles], rows, len(names))
        self._widget.clearSpans()
        for first, count in spans:  # A structure's title may take two lines, and so needs its rivals' rows.
            self._widget.setSpan(first, 0, count, 1)
        for first, count in spans[1::2]:
            for row, column in product(range(first, first + count), range(len(titles))):
                self._widget.item(row, column).setBackground(qt.QBrush(qt.QColor(*_SHADE)))

    def _on_metric(self, title: str) -> None:
        assert self._comparison
        self._metric = title
        self.show(self._comparison)


def _wrapped(title: str, most_lines: int) -> str:
    if len(title) <= _SHORT_TITLE:
        return title
    return textwrap.fill(
        title, min(len(title) - 1, _LINE_LETTERS), max_lines=most_lines, placeholder="\u2026"
    )


def _heading(title: str) -> str:
    """In two lines, since it would be wider than its numbers."""
    return (
        "\n".join(textwrap.wrap(title, len(title) // 2 + 4)) if len(title) > 9 else title.replace(" ", "\n")
    )
