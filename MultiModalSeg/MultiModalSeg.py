"""The entry points that Slicer looks for. The work is done in MultiModalSegUI."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# Once installed, the library lies beside this file; in the source tree it lies one folder up.
_HERE = Path(__file__).resolve().parent
_ROOT = _HERE if (_HERE / "MultiModalSegLib").is_dir() else _HERE.parent
if str(_ROOT) not in sys.path:
    sys.path.insert(0, str(_ROOT))

from MultiModalSegUI.measurer import shared_measurer  # noqa: E402
from MultiModalSegUI.panels.compare.panel import ComparePanel  # noqa: E402
from MultiModalSegUI.panels.data_probe import DataProbeFold  # noqa: E402
from MultiModalSegUI.panels.follow.panel import FollowPanel  # noqa: E402
from MultiModalSegUI.panels.models.panel import ModelsPanel  # noqa: E402
from MultiModalSegUI.panels.segment.panel import SegmentPanel  # noqa: E402
from MultiModalSegUI.panels.tabs import Tabs  # noqa: E402
from MultiModalSegUI.panels.train.panel import TrainPanel  # noqa: E402
from MultiModalSegUI.runner import Runner  # noqa: E402
from MultiModalSegUI.runtime import packages  # noqa: E402
from MultiModalSegUI.runtime.worker import Outcome, Worker  # noqa: E402
from MultiModalSegUI.scene import layouts, results, sample  # noqa: E402
from MultiModalSegUI.segmenter import SegmentJob  # noqa: E402

from MultiModalSegLib.messages import InputError  # noqa: E402
from MultiModalSegLib.models.catalogue import find_model  # noqa: E402
from MultiModalSegLib.models.folder import Model  # noqa: E402


class MultiModalSeg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "MultiModalSeg"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["Segmentations", "Markups", "Plots", "Tables", "Terminologies"]
        parent.contributors = ["The MultiModalSeg contributors"]
        parent.helpText = (
            "Segments a brain tumour from MR sequences, or the whole heart from CT or MR. Choose the task "
            "and the scans, then click Segment. The Compare tab scores models and segmentations side by "
            "side, and the Train tab makes a model from your own labelled scans. Everything runs on this "
            "computer. For research use only: this is not a medical device."
        )
        parent.acknowledgementText = "Each model's card names its training data and their terms."
        parent.icon = qt.QIcon(str(_ROOT / "Resources" / "Icons" / "MultiModalSeg.png"))
        # A saved scene needs the terms, its layout mended and its edits measured, with this module unopened.
        slicer.app.connect("startupCompleted()", results.load_terminology)
        slicer.app.connect("startupCompleted()", layouts.give_back_after_imports)
        slicer.app.connect("startupCompleted()", lambda: shared_measurer())


class MultiModalSegLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        super().__init__()
        self.worker = Worker()
        self.runner = Runner(self.worker)

    def segment(
        self, inputs: Mapping[str, Any], models: Sequence[str], device: str = "auto", force: bool = False
    ) -> Any:
        """Segment volume nodes, given by input name, and return the new segmentation node. For scripts."""
        if isinstance(models, str) or not models:
            raise InputError('Give the models as a list of names or folders, such as ["brain"].')
        request = SegmentJob(inputs, [find_model(model) for model in models], device, force=force)
        if self.worker.needs_packages():
            packages.ensure_packages()
        outcomes: list[Outcome] = []
        self.runner.start(request.plan, outcomes.append)
        self.runner.wait()
        (outcome,) = outcomes
        if outcome.errors:
            error = InputError.of(outcome.errors)
            raise RuntimeError(str(error)) if outcome.is_fault else error
        return outcome.value

    def stop(self) -> None:
        self.runner.cancel()
        self.worker.stop()


class MultiModalSegWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic = MultiModalSegLogic()
        self.segment_panel = SegmentPanel(self.logic.runner, self.logic.getParameterNode)
        self.follow_up_panel = FollowPanel(self.logic.runner, self.logic.getParameterNode)
        self.compare_panel = ComparePanel(self.logic.runner, self.logic.getParameterNode)
        self.train_panel = TrainPanel(self.logic.runner, self.logic.getParameterNode)
        self.models_panel = ModelsPanel(self.logic.runner, self._segment_with)
        self.tabs = Tabs(
            {
                "Segment": self.segment_panel,
                "Follow up": self.follow_up_panel,
                "Compare": self.compare_panel,
                "Train": self.train_panel,
                "Models": self.models_panel,
            }
        )
        self.layout.addWidget(self.tabs.widget)
        self._data_probe = DataProbeFold()
        self.enter()  # Slicer does not call it after Reload.

    def _segment_with(self, model: Model) -> None:
        self.tabs.widget.currentIndex = 0
        self.segment_panel.scans.pick_model(model)

    def enter(self) -> None:
        self._data_probe.fold()
        self.tabs.enter()

    def exit(self) -> None:
        self.tabs.exit()
        self._data_probe.restore()

    def cleanup(self) -> None:
        self.exit()
        self.logic.stop()
        shared_measurer().stop()
        self.segment_panel.cleanup()
        self.compare_panel.cleanup()


class MultiModalSegTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_finds_the_synthetic_tumour()

    def test_finds_the_synthetic_tumour(self) -> None:
        """Adds its own nodes and clears nothing, so running it costs a user no work."""
        self.delayDisplay("Segmenting a synthetic head")
        logic = MultiModalSegLogic()
        try:
            volumes = sample.add_synthetic_head()
            segmentation = logic.segment(volumes, [sample.TASK])
        finally:
            logic.stop()
        self.assertGreater(sample.tumour_dice(segmentation, next(iter(volumes.values()))), 0.5)
        self.delayDisplay("Test passed")
