"""A list of models with tick boxes, and the text that describes the ticked ones."""

from collections.abc import Callable, Sequence
from typing import Any

import qt

from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import RESEARCH_ONLY


class ModelList:
    def __init__(self, widget: Any, on_change: Callable[[list[str]], None]) -> None:
        self._widget = widget
        self._names: list[str] = []
        widget.connect("itemChanged(QListWidgetItem*)", lambda item: on_change(self._ticked()))

    def show(self, models: Sequence[Model], ticked: Sequence[Model]) -> None:
        self._widget.blockSignals(True)
        if (names := [model.name for model in models]) != self._names:
            self._names = names
            self._widget.clear()
            self._widget.addItems(names)
        for row, model in enumerate(models):
            self._widget.item(row).setCheckState(qt.Qt.Checked if model in ticked else qt.Qt.Unchecked)
        self._widget.blockSignals(False)

    def _ticked(self) -> list[str]:
        rows = enumerate(self._names)
        return [name for row, name in rows if self._widget.item(row).checkState() == qt.Qt.Checked]


def describe(models: Sequence[Model]) -> str:
    paragraphs = []
    for model in models:
        card = model.spec.card
        lines = [f"{model.name}: {card.summary}", f"Not validated on: {card.not_validated_on}"]
        # The panel always shows the research notice, whatever a card says.
        paragraphs.append(
            "\n".join(lines if card.terms == RESEARCH_ONLY else [*lines, f"Terms: {card.terms}"])
        )
    return "\n\n".join(paragraphs)
