"""The table of a result's structures, and the height and weight that a heart's are indexed by."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.evaluation.metrics import WARNED

from ... import measuring
from ...measurer import Status
from ...scene import figures, views
from ...scene.figures import Figures
from ...scene.result import Result
from ..figure_table import FigureTable, Row

if TYPE_CHECKING:
    from MultiModalSegLib.measures.rows import Measure


class VolumesView:
    """`on_pick` gets the structure that the user clicks, and `on_change` a new height or weight."""

    def __init__(self, ui: Any, on_pick: Callable[[str], None], on_change: Callable[[], None]) -> None:
        self._ui, self._on_pick, self._on_change = ui, on_pick, on_change
        self._result: Result | None = None
        self._structures: list[str] = []
        self._body: object = None
        self._table = FigureTable(ui.volumesTable)
        ui.volumesTable.connect("cellClicked(int,int)", self._on_click)
        for box in (ui.heightBox, ui.weightBox):
            box.connect("editingFinished()", self._on_body)

    def show(self, result: Result, status: Status) -> None:
        ui, measured, self._result = self._ui, status.figures, result
        if measured:
            rows = _rows(result, measured)
            titles = ["Structure", "ml", *figures.further_columns(measured.wholes)]
        else:
            rows = [Row((title, f"{ml:.2f}")) for title, ml in figures.volumes_of_0_3(result.node)]
            titles = ["Structure", "ml, before edits"]
        self._structures = [row.structure for row in measured.wholes] if measured else []
        self._table.show(titles, rows)
        ui.volumesTable.visible = bool(rows)
        ui.volumesTable.enabled = status.is_current
        ui.bodyArea.visible = declaration_of(result.task).measures.indexed
        if self._body != (result.node, result.body):  # or a refresh would undo what is being typed
            self._body = result.node, result.body
            ui.heightBox.value, ui.weightBox.value = result.body

    def _on_click(self, row: int) -> None:
        if self._result and self._structures:
            self._on_pick(self._structures[row])
            if scan := self._result.scan_showing(self._structures[row]):
                views.show_volume(scan, refit=False)

    def _on_body(self) -> None:
        if self._result:
            self._result.set_body(self._ui.heightBox.value, self._ui.weightBox.value)
            self._on_change()


def _rows(result: Result, measured: Figures) -> list[Row]:
    notes, segments = measuring.notes_on(result, measured), result.node.GetSegmentation()
    further, rows = figures.further_columns(measured.wholes).values(), []
    for index, row in enumerate(measured.wholes):
        warning = figures.warning_on(row, notes)
        others = ["" if cells[index] is None else f"{cells[index]:.1f}" for cells in further]
        parts = map(segments.GetSegment, measured.segments_of(row.structure, result.task))
        colours = [part.GetColor() for part in parts if part]
        rows.append(Row((row.title, _volume_text(row, bool(warning)), *others), colours, warning))
    return rows


def _volume_text(row: "Measure", is_warned: bool) -> str:
    words = (WARNED if is_warned else "", figures.AT_LEAST if row.at_least else "", f"{row.volume_ml:.2f}")
    return " ".join(filter(None, words))
