"""The Train panel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from MultiModalSegLib.labels.conventions import PLAIN, conventions
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.catalogue import model_folders
from MultiModalSegLib.storage import require_plain_name
from MultiModalSegLib.training.recipe import recipe_names

from ...runner import Plan, Runner
from ...runtime.training_run import TrainingRun
from ...scene.label_export import SEGMENTATION_CLASS
from ...trainer import AddCaseJob, TrainJob
from .. import wording
from ..fields import KeyedBox, chosen_device, load_panel, set_up_selector, watch_path
from ..launcher import Launcher
from ..run_status import set_message
from ..scan_chooser import ScanChooser
from ..scene_watcher import SceneWatcher
from .run_view import RunView


class TrainPanel:
    """Its choices are about folders on this computer, so they are not saved with the scene."""

    def __init__(self, runner: Runner, parameter_node: Callable[[], Any]) -> None:
        self.widget, self.ui = load_panel("TrainPanel")
        ui, self._worker = self.ui, runner.worker
        self._picked = dict.fromkeys(("recipe", "parent", "convention"), "")
        self._path, self._found = "", ""
        self.scans = ScanChooser(ui, parameter_node, "Models", self.refresh)
        self._boxes = {key: self._keyed_box(key) for key in self._picked}
        self._launcher = Launcher(ui, runner, self.refresh, wording.TRAIN)
        self.run_view = RunView(ui, self._read_offer, self._launcher.status.show_error)
        self._watcher = SceneWatcher(self.refresh)
        set_up_selector(ui.labelsSelector, [SEGMENTATION_CLASS], self._on_segmentation)
        watch_path(ui.dataPath, self._on_path)
        for edit in (ui.nameEdit, ui.caseEdit):
            edit.connect("textChanged(QString)", lambda text: self.refresh())
        ui.checkButton.connect("clicked()", self._on_check)
        ui.startButton.connect("clicked()", self._on_start)
        ui.addButton.connect("clicked()", self._on_add)

    def enter(self) -> None:
        self._read_offer()
        self._watcher.start()
        self.run_view.follow(True)
        if self.run_view.is_running and not self._path:
            self.ui.formArea.collapsed = True

    def exit(self) -> None:
        self._watcher.stop()
        self.run_view.follow(False)

    def refresh(self) -> None:
        ui, scans, idle = self.ui, self.scans, not self._launcher.busy
        scans.refresh()
        models = {m.name: m.name for m in scans.offer.models if not m.spec.has_own_steps}
        known = {name: convention.title for name, convention in conventions().items()}
        titles = {
            "recipe": {"": "Automatic: planned from the data", **{name: name for name in recipe_names()}},
            "parent": {"": "Nothing: a new network", **models},
            "convention": {"": "Automatic", **known, PLAIN: "The data set's own labels"},
        }
        for key, box in self._boxes.items():
            box.show(titles[key], self._picked[key])
        segmentation = self._segmentation()
        ui.labelsSelector.setCurrentNode(segmentation)
        set_message(ui.foundLabel, self._found)
        ui.choicesArea.enabled = idle
        ui.checkButton.enabled = bool(self._path)
        ui.startButton.enabled = idle and bool(self._path and ui.nameEdit.text.strip())
        ui.addButton.enabled = bool(
            self._path and ui.caseEdit.text and segmentation and scans.chosen.inputs()
        )

    def _keyed_box(self, key: str) -> KeyedBox:
        return KeyedBox(getattr(self.ui, f"{key}Box"), lambda value: self._picked.update({key: value}))

    def _read_offer(self) -> None:
        self.scans.read_offer()
        self.refresh()

    def _segmentation(self) -> Any:
        """Forgotten once the scans are another exam's, lest it be added as their labels."""
        choices = self.scans.choices
        if self.scans.chosen.moved_to_another_exam("Train"):
            choices.set_reference("Corrected", to=None)
        return choices.reference("Corrected")

    def _request(self) -> TrainJob:
        ui = self.ui
        return TrainJob(
            Path(_absolute(self._path)),
            recipe=_absolute(ui.recipePath.currentPath) or self._picked["recipe"],
            parent=self._picked["parent"],
            minutes=ui.minutesBox.value,
            folds=ui.foldsBox.value,
            validation=_absolute(ui.validationPath.currentPath),
            convention=self._picked["convention"],
            settings=ui.settingsEdit.text,
            device=chosen_device(self.scans.choices),
        )

    def _on_segmentation(self, node: Any) -> None:
        self.scans.choices.set_reference("Corrected", to=node)
        self.refresh()

    def _on_path(self, text: str) -> None:
        # Each folder on the way to a typed one would be searched too, so typing waits for the button.
        # A folder dialog brings many new characters at once; a key brings one, or takes some away.
        typed = len(text) == 1 or text in self._path or text[:-1] == self._path
        self._path, self._found = text, ""
        self._launcher.status.show_idle()
        self.refresh()
        ready = not (self._launcher.busy or self._worker.busy or self._worker.needs_packages())
        if ready and text and not typed and Path(_absolute(text)).exists():
            self._on_check()

    def _on_check(self) -> None:
        self._found = ""
        self._launcher.start(lambda _: self._request().check(), self._show_found)

    def _show_found(self, text: str) -> None:
        self._found = text

    def _on_start(self) -> None:
        request, run = self._request(), self.run_view.run(self.ui.nameEdit.text.strip())

        def check(_: Path) -> Plan:
            _require_unused(run)
            return request.check(run.model_folder)

        def start(found: str) -> None:
            self._found = found
            try:
                run.start(request.arguments())
                self.ui.formArea.collapsed = True  # to bring the run into sight
            except (InputError, OSError) as error:
                self._launcher.status.show_error(wording.error_text(error, wording.TRAIN))
            self.run_view.show(run.name)

        self._launcher.start(check, start)

    def _on_add(self) -> None:
        request = AddCaseJob(
            Path(_absolute(self._path)),
            self.ui.caseEdit.text.strip(),
            self.scans.task,
            self.scans.chosen.inputs(),
            self._segmentation(),
            self._picked["convention"],
        )
        self._launcher.start(request.plan, self._show_added)

    def _show_added(self, text: str) -> None:
        self._found = ""
        self._launcher.status.show_idle(text)


def _require_unused(run: TrainingRun) -> None:
    require_plain_name(run.name, "a model")
    taken = run.name.casefold() in map(str.casefold, model_folders())
    require(not taken, f"There is a model '{run.name}' already. Give the new one another name.")


def _absolute(text: str) -> str:
    """The worker and the run have working folders of their own."""
    return str(Path(text.strip()).expanduser().absolute()) if text.strip() else ""
