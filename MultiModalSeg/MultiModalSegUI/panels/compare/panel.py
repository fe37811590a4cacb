"""The Compare panel."""

from collections.abc import Callable, Sequence
from typing import Any

from MultiModalSegLib.models.folder import Model

from ...runner import Runner
from ...scene.compare.comparison import SceneComparison
from .. import wording
from ..fields import KeyedBox, load_panel
from ..input_selectors import input_hint
from ..launcher import Launcher
from ..run_status import set_message
from ..scan_chooser import ScanChooser
from ..scene_watcher import SceneWatcher
from ..tick_list import TickList
from .case_form import CaseForm
from .cohort_form import CohortForm
from .comparison_result import ComparisonResult

_SUBJECTS = {False: "The case in the scene", True: "A cohort folder"}


class ComparePanel:
    """Each action changes the choices in the scene; `refresh` then draws everything from them."""

    def __init__(self, runner: Runner, parameter_node: Callable[[], Any]) -> None:
        self._entered = False
        self.widget, self.ui = load_panel("ComparePanel")
        ui = self.ui
        self.scans = scans = ScanChooser(ui, parameter_node, "CompareModels", self._changed)
        self._subject = KeyedBox(ui.subjectBox, lambda cohort: self._on_flag("Cohort", cohort))
        self._models = TickList(ui.modelList, scans.pick_models)
        self._case = CaseForm(ui, scans, self._changed)
        self._cohort = CohortForm(ui, scans, self._changed)
        self._launcher = Launcher(ui, runner, self._on_run_changed, wording.COMPARE)
        self._result = ComparisonResult(ui, self._launcher.status)
        self._watcher = SceneWatcher(self.refresh)
        ui.ensembleBox.connect("clicked(bool)", lambda ticked: self._on_flag("Ensemble", ticked))
        ui.compareButton.connect("clicked()", self._on_compare)

    @property
    def comparison(self) -> SceneComparison | None:
        table = self.scans.choices.reference("Comparison")
        return SceneComparison(table) if table else None

    def enter(self) -> None:
        self._entered = True
        self.scans.read_offer()
        self._watcher.start()
        self.refresh()

    def exit(self) -> None:
        self._entered = False
        self._watcher.stop()
        self._result.show_views(False)

    def cleanup(self) -> None:
        self._case.remove_output()

    def refresh(self) -> None:
        ui, scans, comparison = self.ui, self.scans, self.comparison
        scans.refresh()
        cohort, models = scans.choices.flag("Cohort"), self._ticked_models()
        self._subject.show(_SUBJECTS, cohort)
        offered = {model.name: model.name for model in scans.offer.models_for(scans.task.name)}
        self._models.show(offered, scans.model_names)
        ui.ensembleBox.visible = len(models) > 1
        ui.ensembleBox.checked = scans.choices.flag("Ensemble")
        self._case.refresh(comparison)
        self._cohort.refresh(models, self._has_ensemble(models), is_shown=cohort)
        ui.inputsArea.visible = ui.caseArea.visible = not cohort
        ui.cohortArea.visible = cohort
        if cohort or self._launcher.busy:
            ui.meaningArea.visible = False
        obstacle = self._form().obstacle(models)
        set_message(ui.hintLabel, obstacle or (input_hint(scans.chosen) if models and not cohort else ""))
        ui.choicesArea.enabled = not self._launcher.busy
        ui.compareButton.enabled = not (self._launcher.busy or obstacle)
        ui.compareButton.visible = not self._launcher.busy
        self._result.show(comparison)

    def _form(self) -> CaseForm | CohortForm:
        return self._cohort if self.scans.choices.flag("Cohort") else self._case

    def _ticked_models(self) -> list[Model]:
        scans = self.scans
        return [model for model in scans.offer.models_for(scans.task.name) if model.name in scans.model_names]

    def _has_ensemble(self, models: Sequence[Model]) -> bool:
        return len(models) > 1 and self.scans.choices.flag("Ensemble")

    def _on_flag(self, key: str, value: bool) -> None:
        self.scans.choices.set_flag(key, to=value)
        self._changed()

    def _changed(self) -> None:
        stale = "The result below is from earlier choices. Click Compare to apply these."
        self._launcher.status.show_idle(stale if self.comparison else "")
        self.refresh()

    def _on_run_changed(self) -> None:
        if self.ui.errorLabel.text:  # Most errors are mended there.
            self.ui.meaningArea.collapsed = False
        self.refresh()

    def _on_compare(self) -> None:
        form, models = self._form(), self._ticked_models()
        ensemble = self._has_ensemble(models)
        self._launcher.start(lambda folder: form.request(models, ensemble).plan(folder), self._on_result)

    def _on_result(self, comparison: SceneComparison) -> None:
        self.scans.choices.set_reference("Comparison", to=comparison.table)
        self._result.show(comparison)
        self._result.show_views(self._entered)  # A user who has moved on keeps their layout.
