"""The Compare panel's result: its notes and table, and the controls of its views."""

from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib.messages import InputError

from ...scene.compare.comparison import SceneComparison
from ...scene.compare.comparison_views import ComparisonViews
from ...scene.compare.score_tables import BEST
from ..fields import ask_file_name
from ..run_status import RunStatus, set_message
from ..styling import HINT_STYLE, set_elided
from ..wording import COMPARE, worded
from .score_table import ScoreTable

_HEADING_WIDTH = 180


class ComparisonResult:
    def __init__(self, ui: Any, status: RunStatus) -> None:
        self._ui, self._status = ui, status
        self._comparison: SceneComparison | None = None
        self._views = ComparisonViews(self._show_controls)
        self._scores = ScoreTable(ui, self._on_row)
        ui.resultLabel.styleSheet = HINT_STYLE
        ui.viewsButton.connect("clicked(bool)", self.show_views)
        ui.errorsBox.connect("clicked(bool)", lambda ticked: self.show_views(True))
        ui.exportButton.connect("clicked()", self._on_export)
        slicer.app.connect("paletteChanged(QPalette)", self._views.follow_theme)

    def show(self, comparison: SceneComparison | None) -> None:
        ui = self._ui
        if comparison != self._comparison:
            self._comparison = comparison
            ui.choicesFold.collapsed = comparison is not None  # The dock has room for only one of the two.
        ui.resultArea.visible = comparison is not None
        ui.detailsArea.visible = bool(comparison and comparison.details)
        if comparison is not None:
            set_elided(ui.headingLabel, comparison.subject, _HEADING_WIDTH)
            self._scores.show(comparison)
            set_message(ui.resultLabel, worded(comparison.notes, COMPARE))
            ui.detailsLabel.text = "\n".join(comparison.details)
            ui.errorsBox.visible = not comparison.is_cohort
            ui.errorsBox.text = "Differences" if comparison.node("Disagreement") else "Error maps"
        # Done on every refresh, which keeps newly loaded segmentations out of the views.
        self.show_views(self._views.shown is not None)

    def show_views(self, shown: bool) -> None:
        if shown and self._comparison is not None:
            self._views.show(self._comparison, self._ui.errorsBox.checked)
        else:
            self._views.leave()
        self._show_controls()

    def _show_controls(self) -> None:
        ui, shown = self._ui, self._views.shown
        ui.viewsButton.checked = shown is not None
        is_cohort = self._comparison is not None and self._comparison.is_cohort
        invitation = "Show plot and cases" if is_cohort else "Show side by side"
        ui.viewsButton.text = "Back to my layout" if shown else invitation  # The dark theme hides a press.
        target = "plot its cases" if is_cohort else "see its worst error"
        legend = f"{BEST} marks the best. Click a row to {target}."
        if shown is not None and not shown.is_cohort and ui.errorsBox.checked:
            legend = "Blue: missed. Orange: extra. Magenta: wrong label."
            if shown.node("Disagreement"):
                legend = "Orange: labelled by only some. Magenta: labelled differently."
        set_message(ui.legendLabel, legend)

    def _on_row(self, row: int) -> None:
        self.show_views(True)
        if not self._views.go_to(row):
            set_message(self._ui.legendLabel, "That row has no error to go to.")

    def _on_export(self) -> None:
        target = ask_file_name(self._ui.exportButton, "Export", Path("scores.csv"), {".csv": "CSV"})
        if target is None or self._comparison is None:
            return
        try:
            self._comparison.export_csv(target)
            self._status.show_idle(f"Wrote {target}")
        except InputError as error:
            slicer.util.errorDisplay(str(error))
