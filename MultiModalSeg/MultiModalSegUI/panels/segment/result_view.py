"""The Segment panel's result: its volumes, its notes, and the buttons that edit it and show it in 3D."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import slicer

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.messages import Note

from ...scene import results, surfaces
from ...scene.current_result import CurrentResult
from ...scene.result import Result
from ..figure_table import FigureTable, Row
from ..run_status import set_message
from ..styling import HINT_STYLE, Colour, set_elided
from ..wording import SEGMENT, worded

_TITLES = ("Structure", "ml, before edits")
_NAME_WIDTH = 245  # what the buttons leave of a narrow dock


class ResultPart(Protocol):
    """A widget below the result's tables. It hides itself for a result that it has nothing to offer."""

    widget: Any

    def show(self, result: Result | None) -> None: ...


class ResultView:
    def __init__(self, ui: Any, current: CurrentResult) -> None:
        self._ui, self._current = ui, current
        current.on_change(self._show)
        self._segmentation: Any = None
        self._table = FigureTable(ui.volumesTable)
        ui.warningLabel.styleSheet = HINT_STYLE
        ui.show3DButton.connect("clicked(bool)", self._on_show_3d)
        ui.editButton.connect("clicked()", self._on_edit)

    def add(self, part: ResultPart) -> None:
        self._ui.partsArea.layout().addWidget(part.widget)
        self._current.on_change(part.show)

    def _show(self, result: Result | None) -> None:
        ui = self._ui
        ui.resultArea.visible = ui.resultLabel.visible = result is not None
        if result is None:
            return
        self._segmentation = segmentation = result.node
        tasks = [result.task]
        rows = []
        for title, ml, bound, warning in results.volume_rows(segmentation):
            figure = f"{WARNED if warning else ''} {bound} {ml:.2f}"
            rows.append(Row((title, " ".join(figure.split())), _colours(segmentation, title, tasks), warning))
        self._table.show(_TITLES, rows)
        ui.volumesTable.visible = bool(rows)
        set_elided(ui.resultName, segmentation.GetName(), _NAME_WIDTH)
        notes = results.notes(segmentation)
        set_message(ui.warningLabel, worded(_condensed([note for note in notes if note.is_warning]), SEGMENT))
        set_message(ui.resultLabel, worded([note for note in notes if not note.is_warning], SEGMENT, " "))
        ui.show3DButton.checked = surfaces.is_shown_in_3d(segmentation)

    def _on_show_3d(self, shown: bool) -> None:
        with slicer.util.WaitCursor():
            surfaces.show_in_3d(self._segmentation, shown)

    def _on_edit(self) -> None:
        results.give_to_editor(self._segmentation)
        slicer.util.selectModule("SegmentEditor")


def _condensed(warnings: Sequence[Note]) -> list[Note]:
    """One warning of each kind, so that they fit a small screen. The table's tool tips have them all."""
    kinds: dict[object, list[Note]] = {}
    for note in warnings:
        kinds.setdefault(note.code if note.code and note.subject else note, []).append(note)
    condensed = []
    for first, *others in kinds.values():
        cause = f"{first.cause} Likewise for {', '.join(note.subject for note in others)}."
        condensed.append(replace(first, cause=cause, place_lps_mm=None) if others else first)
    return condensed


def _colours(segmentation: Any, title: str, tasks: Sequence[Task]) -> list[Colour]:
    """Those of the segments that a structure or region consists of, as they are now."""
    segments = segmentation.GetSegmentation()
    for task in tasks:
        names = {one.title: one.name for one in task.regions}
        names |= {one.title: one.name for one in task.written_structures}
        if title in names:
            values = task.values(names[title])
            parts = [segments.GetSegment(s.name) for s in task.written_structures if s.value in values]
            if any(parts):
                return [part.GetColor() for part in parts if part]
    namesake = segments.GetSegment(segments.GetSegmentIdBySegmentName(title))  # its model may be gone
    return [namesake.GetColor()] if namesake else []
