"""The Compare panel's choices for a cohort folder."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from MultiModalSegLib.models.folder import Model

from ...comparer import CohortJob
from ..fields import KeyedBox, chosen_device, convention_titles, watch_path
from ..scan_chooser import ScanChooser


class CohortForm:
    """Its choices are about folders on this computer, so they are not saved with the scene."""

    def __init__(self, ui: Any, scans: ScanChooser, on_change: Callable[[], None]) -> None:
        self._ui, self._scans, self._on_change = ui, scans, on_change
        self._picked: dict[tuple[str, str], str] = {}
        self._convention = KeyedBox(ui.cohortConventionBox, partial(self._on_pick, "convention"))
        self._modality = KeyedBox(ui.modalityBox, partial(self._on_pick, "modality"))
        self._baseline_box, self._baseline = KeyedBox(ui.baselineBox, self._on_baseline), ""
        watch_path(ui.cohortPath, lambda path: self._picked.clear())
        for field in (ui.cohortPath, ui.outputPath, ui.caseListPath):
            watch_path(field, lambda path: on_change())
        for box in (ui.membersBox, ui.testMembersBox):
            box.connect("clicked(bool)", lambda ticked: on_change())

    def refresh(self, models: Sequence[Model], ensemble: bool, is_shown: bool) -> None:
        ui, task = self._ui, self._scans.task
        has_folds = is_shown and any(len(model.spec.members) > 1 for model in models)
        ui.membersBox.visible = has_folds
        ui.testMembersBox.visible = has_folds and ui.membersBox.checked
        ui.baselineLabel.visible = ui.baselineBox.visible = is_shown and len(models) > 1
        self._baseline_box.show({name: name for name in _names(models, ensemble)}, self._baseline)
        self._convention.show(convention_titles(task), self._pick("convention"))
        kinds = {item.name: item.title for item in task.inputs}
        self._modality.show({"": "From the names of the files", **kinds}, self._pick("modality"))
        ui.modalityLabel.visible = ui.modalityBox.visible = not task.paired

    def obstacle(self, models: Sequence[Model]) -> str:
        if not (self._ui.cohortPath.currentPath and self._ui.outputPath.currentPath):
            return "Choose the cohort's folder, and a folder for the results."
        return "" if models else "Tick one or more models."

    def request(self, models: Sequence[Model], ensemble: bool) -> CohortJob:
        ui = self._ui
        return CohortJob(
            Path(ui.cohortPath.currentPath).expanduser(),
            Path(ui.outputPath.currentPath).expanduser(),
            models,
            cases=ui.caseListPath.currentPath,
            convention=self._pick("convention"),
            modality=self._pick("modality"),
            ensemble=ensemble,
            members=ui.membersBox.checked,
            baseline=self._baseline if self._baseline in _names(models, ensemble) else "",
            test_members=ui.membersBox.checked and ui.testMembersBox.checked,
            device=chosen_device(self._scans.choices),
        )

    def _pick(self, option: str) -> str:
        return self._picked.get((self._scans.task.name, option), "")

    def _on_pick(self, option: str, value: str) -> None:
        self._picked[self._scans.task.name, option] = value
        self._on_change()

    def _on_baseline(self, name: str) -> None:
        self._baseline = name
        self._on_change()


def _names(models: Sequence[Model], ensemble: bool) -> list[str]:
    return [*(model.name for model in models), *(["ensemble"] if ensemble else [])]
