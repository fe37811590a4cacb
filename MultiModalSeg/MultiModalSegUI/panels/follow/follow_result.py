"""The Follow up panel's result: its tables and notes, and the controls of its views."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.tables import write_csv
from MultiModalSegLib.messages import InputError

from ...scene.follow.follow_up import SceneFollowUp
from ...scene.follow.follow_views import FollowViews
from ..fields import KeyedBox, ask_file_name
from ..figure_table import FigureTable, Row
from ..run_status import RunStatus, set_message
from ..styling import HINT_STYLE
from ..wording import FOLLOW, worded

if TYPE_CHECKING:
    from MultiModalSegLib.measures.change import Change
    from MultiModalSegLib.measures.course import Course

_MOST_LESIONS = 20


class FollowResultView:
    def __init__(self, ui: Any, task: Task, status: RunStatus) -> None:
        self._ui, self._task, self._status = ui, task, status
        self._follow_up: SceneFollowUp | None = None
        self._shown: tuple[str, int] = ("", 0)  # the structure, and the exam that the last is held against
        self._lesions: list[Change] = []
        self._views = FollowViews(self._show_controls)
        self._volumes, self._lesion_table = FigureTable(ui.volumesTable), FigureTable(ui.lesionsTable, 4)
        self._structures = KeyedBox(ui.structureBox, self._on_structure)
        ui.warningLabel.styleSheet = HINT_STYLE
        ui.viewsButton.connect("clicked(bool)", self.show_views)
        ui.lesionsTable.connect("cellClicked(int,int)", lambda row, column: self._on_lesion(row))
        ui.reportButton.connect("clicked()", self._on_report)
        ui.exportButton.connect("clicked()", self._on_export)
        slicer.app.connect("paletteChanged(QPalette)", self._views.follow_theme)

    def show(self, follow_up: SceneFollowUp | None) -> None:
        ui = self._ui
        if follow_up != self._follow_up:
            self._follow_up = follow_up
            ui.choicesFold.collapsed = follow_up is not None  # The dock has room for only one of the two.
        ui.resultArea.visible = follow_up is not None
        if follow_up is not None:
            self._show_tables(follow_up.course)
            self._show_notes(follow_up.course)
            ui.reportButton.enabled = follow_up.node("Report") is not None
        # Done on every refresh, which keeps newly loaded segmentations out of the views.
        self.show_views(self._views.shown is not None)

    def show_views(self, shown: bool) -> None:
        if shown and self._follow_up is not None:
            self._views.show(self._follow_up, self._task, self._shown[0])
        else:
            self._views.leave()
        self._show_controls()

    def _show_tables(self, course: "Course") -> None:
        from MultiModalSegLib.reports import change_tables as tables  # SciPy would slow Slicer's start

        titles, *rows = tables.course_table(course, most_exams=2)
        self._volumes.show(titles, [Row(row) for row in rows])
        spans = course.spans
        names = [
            name
            for name in declaration_of(self._task).lesion_wise
            if name in {c.structure for c in course.changes}
        ]
        offered = {
            (name, since): f"{self._task.title_of(name)}: lesions since exam {since}"
            for since in spans
            for name in names
        }
        self._shown = self._shown if self._shown in offered else next(iter(offered), ("", 1))
        self._structures.show(offered, self._shown)
        name, since = self._shown
        self._lesions = [
            one for one in tables.listed_lesions(spans[since], _MOST_LESIONS) if one.structure == name
        ]
        rows = [
            (
                f"{one.lesion} {one.side or ''}",
                tables.volumes_text(one),
                tables.diameters_text(one),
                tables.summary_text(one),
            )
            for one in self._lesions
        ]
        self._lesion_table.show(("Lesion", "ml", "mm", "Change"), [Row(row) for row in rows])
        self._ui.lesionsTable.visible = bool(rows)

    def _show_notes(self, course: "Course") -> None:
        ui, declared, notes = self._ui, declaration_of(self._task).measures, course.all_notes
        thresholds = course.exams[-1].thresholds
        crossed = [f"\N{BULLET} {one.rule}: {one.figure}" for one in thresholds if one.crossed]
        heading = f"{declared.size_rule} thresholds crossed, which is no diagnosis:" + (
            "" if crossed else " none."
        )
        set_message(ui.thresholdsLabel, "\n".join([heading, *crossed]) if thresholds else "")
        warnings = worded([note for note in notes if note.is_warning], FOLLOW)
        set_message(ui.warningLabel, "\n".join(filter(None, (warnings, *course.caveats(self._task)))))
        exams = [f"{exam.title}: {exam.case}; {exam.provenance}." for exam in course.exams]
        ui.detailsLabel.text = "\n".join(
            [*exams, worded([note for note in notes if not note.is_warning], FOLLOW)]
        )

    def _show_controls(self) -> None:
        shown = self._views.shown is not None
        self._ui.viewsButton.checked = shown
        self._ui.viewsButton.text = "Back to my layout" if shown else "Show side by side"
        set_message(
            self._ui.legendLabel, "Growth since exam 1: orange has grown, blue has shrunk." if shown else ""
        )

    def _on_structure(self, shown: tuple[str, int]) -> None:
        self._shown = shown
        self.show(self._follow_up)

    def _on_lesion(self, row: int) -> None:
        self.show_views(True)
        self._views.go_to(self._lesions[row].centre_lps_mm or ())

    def _on_report(self) -> None:
        kinds = {".pdf": "PDF", ".html": "HTML"}
        target = ask_file_name(self._ui.reportButton, "Save the report", Path("follow-up.pdf"), kinds)
        if target and self._follow_up:
            self._save(self._follow_up.save_report, target)

    def _on_export(self) -> None:
        target = ask_file_name(self._ui.exportButton, "Export", Path("change.csv"), {".csv": "CSV"})
        if target and (follow_up := self._follow_up):
            self._save(lambda path: write_csv(path, follow_up.course.rows), target)

    def _save(self, write: Callable[[Path], None], target: Path) -> None:
        try:
            write(target)
            self._status.show_idle(f"Wrote {target}")
        except InputError as error:
            self._status.show_error(str(error))
