"""The Segment panel."""

from collections.abc import Callable
from typing import Any

import slicer

from ..runner import Runner
from ..runtime import interpreter
from ..scene import results, sample, views
from ..segmenter import Request
from .exam_options import ExamOptions
from .fields import DEVICES, KeyedBox, chosen_device, load_panel, show_table, watch_path
from .input_selectors import input_hint
from .launcher import Launcher
from .model_cards import describe
from .run_status import set_message
from .scan_chooser import ScanChooser
from .scene_watcher import SceneWatcher
from .tick_list import TickList


class SegmentPanel:
    """Each action changes the choices in the scene; `refresh` then draws everything from them."""

    def __init__(self, runner: Runner, parameter_node: Callable[[], Any]) -> None:
        self._worker = runner.worker
        self.widget, self.ui = load_panel("SegmentPanel")
        ui = self.ui
        self.scans = scans = ScanChooser(ui, parameter_node, "Models", self._changed)
        self._options = ExamOptions(ui, scans, self._changed)
        self._models = TickList(ui.modelList, scans.pick_models)
        self._device = KeyedBox(ui.deviceBox, lambda name: scans.choices.set_text("Device", to=name))
        self._launcher = Launcher(ui, runner, self.refresh, self._options.explain)
        self._watcher = SceneWatcher(self.refresh)
        ui.volumesTable.setMRMLScene(slicer.mrmlScene)
        ui.pythonPath.currentPath = interpreter.other_python()
        watch_path(ui.pythonPath, interpreter.set_other_python)
        ui.sampleButton.connect("clicked()", self._on_sample)
        ui.segmentButton.connect("clicked()", self._on_segment)
        ui.show3DButton.connect("clicked(bool)", self._on_show_3d)

    def enter(self) -> None:
        self.scans.read_offer()
        self._watcher.start()
        self.refresh()
        self._worker.warm_up()

    def exit(self) -> None:
        self._watcher.stop()

    def refresh(self) -> None:
        ui, scans = self.ui, self.scans
        scans.refresh()
        request = self._request()
        self._options.refresh(request)
        self._device.show(DEVICES, request.device)
        ui.sampleButton.visible = scans.task.name == sample.TASK
        offered = {model.name: model.name for model in scans.offer.models_for(scans.task.name)}
        self._models.show(offered, [model.name for model in request.models])
        ui.cardLabel.text = describe(request.models)
        no_model = "No model is installed for this task, or the one that was chosen is gone. See Advanced."
        set_message(ui.hintLabel, input_hint(scans.chosen) if request.models else no_model)
        idle = not self._launcher.busy
        ui.choicesArea.enabled = ui.advancedArea.enabled = idle
        ui.segmentButton.enabled = idle and bool(request.models and request.inputs)
        self._show_result(scans.choices.reference("Result"))

    def _request(self) -> Request:
        scans = self.scans
        models = scans.offer.chosen_models(scans.task.name, scans.model_names)
        return Request(scans.chosen.inputs(), models, chosen_device(scans.choices))

    def _show_result(self, segmentation: Any) -> None:
        ui = self.ui
        ui.resultArea.visible = segmentation is not None
        show_table(ui.volumesTable, results.volumes_table(segmentation) if segmentation else None)
        if segmentation is not None:
            ui.resultLabel.text = results.summary(segmentation)
            ui.show3DButton.checked = views.is_shown_in_3d(segmentation)

    def _on_sample(self) -> None:
        volumes = sample.add_synthetic_head()
        self.scans.chosen.use(volumes)
        views.show_volume(next(iter(volumes.values())))
        self._changed()

    def _changed(self) -> None:
        self._launcher.status.show_idle()
        self.refresh()

    def _on_show_3d(self, shown: bool) -> None:
        views.show_in_3d(self.scans.choices.reference("Result"), shown)

    def _on_segment(self) -> None:
        request = self._options.applied_to(self._request())
        self._launcher.start(request.plan, lambda node: self.scans.choices.set_reference("Result", to=node))
