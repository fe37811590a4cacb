"""The table of one structure's lesions and of the findings that were set aside, with Remove and Restore."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.messages import InputError

from ...measurer import Status
from ...scene import diameter_lines, geometry, lesion_edits, set_aside, views
from ...scene.figures import Figures
from ...scene.result import Result
from ...scene.set_aside import Finding
from ..fields import KeyedBox
from ..figure_table import FigureTable, Row
from ..run_status import RunStatus
from ..wording import SEGMENT, error_text

if TYPE_CHECKING:
    from MultiModalSegLib.measures.rows import Measure

_MOST_ROWS = 3  # more would push the buttons off a laptop's screen


class LesionsView:
    """`on_change` has the result shown again."""

    def __init__(self, ui: Any, status: RunStatus, on_change: Callable[[], None]) -> None:
        self._ui, self._status, self._on_change = ui, status, on_change
        self._result: Result | None = None
        self._measured: Figures | None = None
        self._structure = ""
        self._entries: list[Measure | Finding] = []
        self._picked: Measure | Finding | None = None
        self._table = FigureTable(ui.lesionsTable, _MOST_ROWS)
        self._box = KeyedBox(ui.lesionBox, self.list_lesions_of)
        ui.lesionsTable.connect("cellClicked(int,int)", self._on_click)
        ui.removeButton.connect("clicked()", self._on_button)
        ui.restoreButton.connect("clicked()", self._on_button)

    def show(self, result: Result | None, status: Status | None) -> None:
        ui, measured = self._ui, status.figures if status else None
        if (result and result.node) is not (self._result and self._result.node):
            drawn = diameter_lines.drawn_among(measured.rows if measured else ())
            self._structure = drawn.structure if drawn else ""
            self._pick(drawn)
        self._result, self._measured = result, measured
        if result is None or status is None:
            return
        counted = {
            row.structure: row for row in (measured.wholes if measured else ()) if row.lesions is not None
        }
        order = [name for name in declaration_of(result.task).lesion_wise if name in counted]
        if order and self._structure not in order:
            self._structure = order[0]
        structure = self._structure
        self._box.show({name: _count_text(counted[name]) for name in order}, structure)
        self._entries = [
            *(measured.lesions(structure) if measured else ()),
            *set_aside.findings_of(result.node),
        ]
        rule = declaration_of(result.task).measures.size_rule
        titles = ["Lesion", "ml", "Diameters, mm"] + ([rule] if any(map(_verdict, self._entries)) else [])
        self._table.show(titles, [_row(entry, len(titles)) for entry in self._entries])
        self._follow_pick()
        ui.lesionArea.visible = bool(order or self._entries)
        ui.lesionArea.enabled = status.is_current
        ui.lesionBox.visible = bool(order)
        ui.lesionsTable.visible = bool(self._entries)

    def list_lesions_of(self, structure: str) -> None:
        """A structure that has no lesions of its own leaves the list as it is."""
        if self._result and structure in declaration_of(self._result.task).lesion_wise:
            self._structure = structure
            self._pick(None)
            self._on_change()

    def _follow_pick(self) -> None:
        """After an edit, the lines move to the lesion that now lies where the picked one did."""
        picked = self._picked
        if picked is None or picked in self._entries:
            self._show_pick()
        elif isinstance(picked, Finding):
            self._pick(None)
        else:
            reach_mm = (picked.longest_mm or 0) / 2
            apart = {one: _apart_mm(one, picked) for one in self._entries if not isinstance(one, Finding)}
            self._pick(
                min((one for one in apart if apart[one] <= reach_mm), key=apart.__getitem__, default=None)
            )

    def _pick(self, entry: "Measure | Finding | None") -> None:
        self._picked = entry
        if entry is not None and not isinstance(entry, Finding):
            diameter_lines.draw(entry)
        else:
            diameter_lines.remove()
        self._show_pick()

    def _show_pick(self) -> None:
        ui, picked = self._ui, self._picked
        ui.restoreButton.visible = isinstance(picked, Finding)
        ui.removeButton.visible = not isinstance(picked, Finding)
        ui.removeButton.enabled = picked is not None
        if picked is not None and picked in self._entries:
            ui.lesionsTable.selectRow(self._entries.index(picked))
        else:
            ui.lesionsTable.clearSelection()

    def _on_click(self, row: int) -> None:
        assert self._result
        entry, result = self._entries[row], self._result
        self._pick(entry)
        if scan := result.scan_showing(entry.structure or self._structure):
            views.show_volume(scan, refit=False)
        result.node.SetDisplayVisibility(True)
        self._attempt(lambda: views.centre_slices(_centre_ras(entry, result.node)))

    def _on_button(self) -> None:
        result, measured, picked = self._result, self._measured, self._picked
        assert result and measured and picked
        self._pick(None)
        if isinstance(picked, Finding):
            self._attempt(lambda: lesion_edits.restore(result, picked))
        else:
            self._attempt(lambda: lesion_edits.remove_lesion(result, picked, measured.structures))
        self._on_change()

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            with slicer.util.WaitCursor():
                action()
        except InputError as error:
            self._status.show_error(error_text(error, SEGMENT))


def _count_text(whole: "Measure") -> str:
    return f"{whole.title}: {whole.lesions or 'no'} lesion{'' if whole.lesions == 1 else 's'}"


def _row(entry: "Measure | Finding", columns: int) -> Row:
    if isinstance(entry, Finding):
        cells = (
            "Left out" if entry.warning else f"Removed {entry.structure}",
            f"{entry.volume_ml:.2f}",
            "",
            "",
        )
    else:
        side = {None: "", "both": ", both sides"}.get(entry.side, f", {entry.side}")
        diameters = f"{entry.longest_mm:.1f} \N{MULTIPLICATION SIGN} {entry.perpendicular_mm:.1f}"
        cells = (f"{entry.lesion}{side}", f"{entry.volume_ml:.2f}", diameters, _verdict(entry))
    return Row(cells[:columns])


def _verdict(entry: "Measure | Finding") -> str:
    if isinstance(entry, Finding) or entry.measurable is None:
        return ""
    return "measurable" if entry.measurable else "too small"


def _apart_mm(one: "Measure", other: "Measure") -> float:
    return float(np.linalg.norm(np.subtract(one.centre_lps_mm or 0, other.centre_lps_mm or 0)))


def _centre_ras(entry: "Measure | Finding", node: Any) -> tuple[float, ...]:
    """A lesion's views cross on its longest diameter, so that the axial one shows both lines."""
    if isinstance(entry, Finding):
        return entry.centre_ras(node)
    assert entry.longest_ends_lps_mm
    return geometry.flipped(np.mean(entry.longest_ends_lps_mm, axis=0))
