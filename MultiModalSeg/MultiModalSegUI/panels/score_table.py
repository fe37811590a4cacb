"""The Compare panel's table: Dice, and one more of the table node's columns, as no more fit a dock."""

import textwrap
from collections.abc import Callable
from typing import Any

from MultiModalSegLib.evaluation.metrics import METRICS

from ..scene.comparison import SceneComparison
from ..scene.score_tables import NAME_TITLES
from .fields import KeyedBox
from .figure_table import FigureTable, Row

_DICE = METRICS["dice"].title
_TITLE_LETTERS = 14  # in a line


class ScoreTable:
    def __init__(self, ui: Any, on_row: Callable[[int], None]) -> None:
        self._table = FigureTable(ui.scoresTable, most_rows=10)
        self._metrics = KeyedBox(ui.metricBox, self._on_metric)
        self._metric = METRICS["hd95_mm"].title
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
        others = [title for title in columns if title not in (*names, _DICE)]
        self._metrics.show({title: f"Dice and {title}" for title in others}, self._metric)
        beside = [self._metric] if self._metric in others else others[:1]
        titles = [title for title in (*names, _DICE, *beside) if title in columns]
        rows = []
        for structure, *cells in zip(*(columns[title] for title in titles), strict=True):
            title, colours = comparison.look_of(structure)
            rows.append(Row([title, *cells], colours))
        self._table.show([textwrap.fill(title, _TITLE_LETTERS) for title in titles], rows, len(names))

    def _on_metric(self, title: str) -> None:
        assert self._comparison
        self._metric = title
        self.show(self._comparison)
