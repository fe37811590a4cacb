"""The Segment panel."""

import logging
from collections.abc import Callable
from typing import Any

import slicer

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.tasks import Task

from .. import locations
from ..offer import Offer, read_offer
from ..runtime import interpreter, packages
from ..runtime.worker import CANCELLED, Outcome, Worker
from ..scene import results, sample, views
from ..scene.choices import Choices, InputChoices
from ..segmenter import Request, Segmenter
from .input_selectors import InputSelectors, input_hint
from .model_list import ModelList, describe
from .run_status import RunStatus, set_message
from .scene_watcher import SceneWatcher

DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU (CUDA)", "mps": "Apple GPU (MPS)"}


class SegmentPanel:
    """Each action changes the choices in the scene; `refresh` then draws everything from them."""

    def __init__(self, worker: Worker, segmenter: Segmenter, parameter_node: Callable[[], Any]) -> None:
        self._worker, self._segmenter, self._parameter_node = worker, segmenter, parameter_node
        self._offer = Offer((), ())
        self._installing = False
        self.widget = slicer.util.loadUI(str(locations.RESOURCES / "UI" / "SegmentPanel.ui"))
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.inputs: InputSelectors | None = None
        self._models = ModelList(ui.modelList, self._on_models)
        self._status = RunStatus(ui)
        self._watcher = SceneWatcher(self.refresh)
        ui.deviceBox.addItems(list(DEVICES.values()))
        ui.volumesTable.setMRMLScene(slicer.mrmlScene)
        ui.pythonPath.currentPath = interpreter.other_python()
        ui.pythonPath.connect("currentPathChanged(QString)", interpreter.set_other_python)
        ui.taskBox.connect("activated(int)", self._on_task)
        ui.deviceBox.connect("activated(int)", self._on_device)
        ui.sampleButton.connect("clicked()", self._on_sample)
        ui.segmentButton.connect("clicked()", self._on_segment)
        ui.cancelButton.connect("clicked()", segmenter.cancel)
        ui.show3DButton.connect("clicked(bool)", self._on_show_3d)

    def enter(self) -> None:
        self._offer = read_offer()
        self.ui.taskBox.clear()
        self.ui.taskBox.addItems([task.title for task in self._offer.tasks])
        self._watcher.start()
        self.refresh()
        self._worker.warm_up()

    def exit(self) -> None:
        self._watcher.stop()

    def refresh(self) -> None:
        ui, task, request = self.ui, self._task, self._request()
        chosen = InputChoices(self._choices, task)
        if self.inputs is None or self.inputs.task != task:
            if self.inputs is not None:
                self.inputs.remove()
            self.inputs = InputSelectors(task, self._on_pick, self._on_pick_kind)
            ui.inputsArea.layout().addWidget(self.inputs.widget)
        chosen.fill()
        self.inputs.show(chosen)
        ui.taskBox.currentIndex = [item.name for item in self._offer.tasks].index(task.name)
        ui.deviceBox.currentIndex = list(DEVICES).index(request.device)
        ui.sampleButton.visible = task.name == sample.TASK
        self._models.show(self._offer.models_for(task.name), request.models)
        ui.cardLabel.text = describe(request.models)
        no_model = "No model is installed for this task, or the one that was chosen is gone. See Advanced."
        set_message(ui.hintLabel, input_hint(chosen) if request.models else no_model)
        idle = not (self._segmenter.busy or self._installing)
        ui.choicesArea.enabled = ui.advancedArea.enabled = idle
        ui.segmentButton.enabled = idle and bool(request.models and chosen.inputs())
        self._show_result(self._choices.reference("Result"))

    @property
    def _choices(self) -> Choices:
        return Choices(self._parameter_node())

    @property
    def _task(self) -> Task:
        name = self._choices.text("Task")
        return self._offer.task(name, self._choices.names("Models", name))

    def _request(self) -> Request:
        choices, task = self._choices, self._task
        models = self._offer.chosen_models(task.name, choices.names("Models", task.name))
        device = choices.text("Device")
        return Request(InputChoices(choices, task).inputs(), models, device if device in DEVICES else "auto")

    def _show_result(self, segmentation: Any) -> None:
        ui = self.ui
        ui.resultArea.visible = segmentation is not None
        table = results.volumes_table(segmentation) if segmentation else None
        ui.volumesTable.setMRMLTableNode(table)
        ui.volumesTable.visible = table is not None
        if table is not None:
            ui.volumesTable.resizeColumnToContents(0)
            row_height = ui.volumesTable.verticalHeader().defaultSectionSize
            ui.volumesTable.setFixedHeight(row_height * (min(table.GetNumberOfRows(), 10) + 1) + 4)
        if segmentation is not None:
            ui.resultLabel.text = results.summary(segmentation)
            ui.show3DButton.checked = views.is_shown_in_3d(segmentation)

    def _on_task(self, index: int) -> None:
        self._choices.set_text("Task", to=self._offer.tasks[index].name)
        self._changed()

    def _on_device(self, index: int) -> None:
        self._choices.set_text("Device", to=list(DEVICES)[index])

    def _on_models(self, names: list[str]) -> None:
        self._choices.set_names("Models", self._task.name, to=names)
        self._changed()

    def _on_pick(self, slot: str, volume: Any) -> None:
        InputChoices(self._choices, self._task).pick(slot, volume)
        self._changed()

    def _on_pick_kind(self, name: str) -> None:
        InputChoices(self._choices, self._task).pick_kind(name)
        self._changed()

    def _on_sample(self) -> None:
        volumes = sample.add_synthetic_head()
        InputChoices(self._choices, self._task).use(volumes)
        views.show_volume(next(iter(volumes.values())))
        self._changed()

    def _changed(self) -> None:
        self._status.show_idle()
        self.refresh()

    def _on_show_3d(self, shown: bool) -> None:
        views.show_in_3d(self._choices.reference("Result"), shown)

    def _on_segment(self) -> None:
        try:
            if self._worker.needs_packages():
                self._install()
            self._segmenter.start(self._request(), self._on_end, self._status.show_progress)
            self._status.show_progress("Starting", 0)
        except (InputError, OSError) as error:
            self._status.show_error(str(error))
        except Exception as error:
            logging.exception("MultiModalSeg could not start.")
            self._status.show_error(f"Could not start: {error!r}. The Python console has the details.")
        self.refresh()

    def _install(self) -> None:
        # The installers run the event loop, so a second click could otherwise start a second pip.
        self._installing = True
        self._status.show_idle("Installing packages. This can take several minutes.")
        self.refresh()
        try:
            packages.ensure_packages()
        finally:
            self._installing = False

    def _on_end(self, outcome: Outcome) -> None:
        if outcome.exit_code == CANCELLED:
            self._status.show_idle(outcome.text)
        elif outcome.failed:
            self._status.show_error(outcome.text)
        else:
            self._status.show_idle()
            self._choices.set_reference("Result", to=outcome.value)
        self.refresh()
