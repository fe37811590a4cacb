"""The Segment panel."""

from collections.abc import Callable
from typing import Any

from ...runner import Runner
from ...runtime import interpreter
from ...scene import sequences, slice_sequences, studies
from ...scene.choices import SCAN
from ...scene.current_result import CurrentResult
from ...scene.result import Result, source_volume
from ...segmenter import SegmentJob
from .. import wording
from ..correct.part import CorrectPart
from ..fields import DEVICES, KeyedBox, chosen_device, load_panel, watch_path
from ..input_selectors import input_hint
from ..launcher import Launcher
from ..model_cards import describe
from ..run_status import set_message
from ..scan_chooser import ScanChooser
from ..scene_watcher import SceneWatcher
from ..styling import HINT_STYLE
from ..tick_list import TickList
from .case_loader import CaseLoader
from .exam_options import ExamOptions
from .function_view import FunctionView
from .output_view import OutputView
from .result_view import ResultView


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
        self._launcher = Launcher(ui, runner, self.refresh, wording.MEASURE)
        self._watcher = SceneWatcher(self.refresh)
        self._loader = CaseLoader(ui, scans, self._launcher.status, self.refresh)
        self.result = CurrentResult(lambda: scans.choices, lambda: scans.offer)
        self._result_view = ResultView(ui, self.result, self._launcher)
        self.function_view = FunctionView()
        ui.tablesArea.layout().insertWidget(0, self.function_view.widget)  # to show while editing too
        self.result.on_change(self.function_view.show)
        self.correct = CorrectPart(runner, self._launcher)
        self._result_view.add(self.correct)
        self.correct.ui.correctButton.connect("clicked()", lambda: setattr(ui.scansFold, "collapsed", True))
        self._output_view = OutputView(ui, self._launcher)
        self.result.on_change(self._output_view.show)
        self.result.on_change(self._fold_scans)
        self._on_show: tuple[Any, ...] = (None, None)  # the result and the scans, when last refreshed
        ui.hintLabel.styleSheet = HINT_STYLE
        ui.pythonPath.currentPath = interpreter.other_python()
        watch_path(ui.pythonPath, interpreter.set_other_python)
        ui.segmentButton.connect("clicked()", self._on_segment)

    def enter(self) -> None:
        self.scans.read_offer()
        self._watcher.start()
        self.refresh()
        self._worker.warm_up()

    def exit(self) -> None:
        self._watcher.stop()
        self.correct.stop()

    def cleanup(self) -> None:
        self._result_view.close()
        self.correct.close()
        self.result.close()

    def refresh(self) -> None:
        ui, scans = self.ui, self.scans
        self._open_on_phases()
        scans.refresh()
        request = self._request()
        self._options.refresh(request)
        self._device.show(DEVICES, request.device)
        offered = {model.name: model.name for model in scans.offer.models_for(scans.task.name)}
        self._models.show(offered, [model.name for model in request.models])
        ui.cardLabel.text = describe(request.models)
        no_model = "No model is installed for this task, or the one that was chosen is gone. See Advanced."
        hints = [self._loader.refresh(), input_hint(scans.chosen) if request.models else no_model]
        set_message(ui.hintLabel, " ".join(filter(None, hints)))
        idle = not self._launcher.busy
        ui.choicesArea.enabled = ui.advancedArea.enabled = idle
        ui.segmentButton.enabled = idle and bool(request.models and request.inputs)
        self.result.announce()

    def _fold_scans(self, result: Result | None) -> None:
        """They make way for a result, and come back when there is anything new to choose from."""
        node, scans = result and result.node, (studies.scans(), self.scans.chosen.inputs(), self.scans.task)
        if node is not self._on_show[0] or scans != self._on_show[1]:
            is_new = node is not self._on_show[0]
            self.ui.scansFold.collapsed = bool(
                is_new and result and source_volume(node) and result.scans == scans[1]
            )
        self._on_show = node, scans

    def _request(self) -> SegmentJob:
        scans = self.scans
        models = scans.offer.chosen_models(scans.task.name, scans.model_names)
        return SegmentJob(scans.chosen.inputs(), models, chosen_device(scans.choices))

    def _changed(self) -> None:
        self._launcher.status.show_idle()
        self.refresh()

    def _on_segment(self) -> None:
        request = self._options.applied_to(self._request())
        self._launcher.start(request.plan, self._on_result)

    def _on_result(self, node: Any) -> None:
        chosen = self.scans.chosen
        if stack := slice_sequences.stack_of(chosen.volume(SCAN)):
            chosen.use({chosen.kind() or "": stack})
        self.result.choose(node)

    def _open_on_phases(self) -> None:
        """Until the user chooses a task, a scene whose scans all have phases gets one that takes them."""
        choices, scans = self.scans.choices, studies.scans()
        have_phases = (scans or studies.multivolumes()) and all(map(sequences.items, scans))
        if have_phases and not choices.text("Task"):
            choices.set_text(
                "Task", to=next((one.name for one in self.scans.offer.tasks if one.takes_phases), "")
            )
