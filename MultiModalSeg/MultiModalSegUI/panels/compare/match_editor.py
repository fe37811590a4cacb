"""Shows which structure each segment is scored as, and lets the user say otherwise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import qt

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.labels.choices import IGNORED

from ...scene.compare.comparison import SceneComparison
from ...scene.meanings import meaning_of, segment_names, set_meaning
from ..fields import Form, KeyedBox

_AUTOMATIC = ""


class MatchEditor:
    """Lists the segments before any run too, since a run stops if it cannot match them."""

    def __init__(self, area: Any, on_change: Callable[[], None]) -> None:
        self._area, self._on_change = area, on_change
        self._form: Form | None = None
        self._task: Task | None = None
        self._titles: dict[tuple[Any, str], str] = {}
        self._boxes: dict[tuple[Any, str], KeyedBox] = {}
        self._found: dict[Any, Mapping[str, Sequence[str | None]]] = {}

    def show(self, nodes: Sequence[Any], task: Task, last: SceneComparison | None) -> None:
        titles = {
            (node, key): f"{node.GetName()}: {name}"
            for node in nodes
            for key, name in segment_names(node).items()
        }
        if list(titles.items()) != list(self._titles.items()):
            self._rebuild(titles)
        self._task = task
        self._found = {node: last.matches_of(node) if last else {} for node in nodes}
        options = {name: name for name in task.scored_names} | {IGNORED: "Leave out"}
        for (node, key), box in self._boxes.items():
            automatic = _automatic_title(*self._found[node].get(key, (None, "choice")))
            box.show({_AUTOMATIC: automatic, **options}, meaning_of(node, task).matches.get(key))

    def _rebuild(self, titles: dict[tuple[Any, str], str]) -> None:
        if self._form is not None:
            self._form.remove()
        self._titles, self._boxes, self._form = titles, {}, Form(title_scale=1.7)
        for (node, key), title in titles.items():
            box = qt.QComboBox()
            self._form.add_row(title, box)
            self._boxes[node, key] = KeyedBox(box, partial(self._on_pick, node, key))
        self._area.layout().addWidget(self._form.widget)

    def _on_pick(self, node: Any, key: str, structure: str) -> None:
        assert self._task
        meaning = meaning_of(node, self._task)
        matches = dict(meaning.matches)
        if structure == _AUTOMATIC:
            matches.pop(key, None)
        else:
            # The remaining values may fit another convention, so those that were matched by value are fixed.
            fixed = {k: name or IGNORED for k, (name, by) in self._found[node].items() if by == "value"}
            matches = {**fixed, **matches, key: structure}
        set_meaning(node, self._task, replace(meaning, matches=matches))
        self._on_change()


def _automatic_title(structure: str | None, by: str | None) -> str:
    if by == "choice":
        return "Automatic"
    return f"Automatic: {structure or 'left out'}" + (f", by {by}" if by else "")
