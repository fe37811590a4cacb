"""The Follow up panel."""

from collections.abc import Callable
from typing import Any

from MultiModalSegLib.data.declaration import declarations

from ...follower import FollowJob, labels_in
from ...offer import read_offer
from ...runner import Runner
from ...scene import results
from ...scene.choices import Choices
from ...scene.follow.exams import ExamChoices
from ...scene.follow.follow_up import SceneFollowUp
from ...scene.label_export import SEGMENTATION_CLASS
from .. import wording
from ..fields import chosen_device, load_panel
from ..launcher import Launcher
from ..run_status import set_message
from ..scene_watcher import SceneWatcher
from .exam_form import ExamForm
from .follow_result import FollowResultView


class FollowPanel:
    """Each action changes the choices in the scene; `refresh` then draws everything from them."""

    def __init__(self, runner: Runner, parameter_node: Callable[[], Any]) -> None:
        self._parameter_node, self._entered = parameter_node, False
        self.task = next(declared.task for declared in declarations().values() if declared.lesion_wise)
        self.widget, self.ui = load_panel("FollowPanel")
        self.form = ExamForm(self.ui, lambda: ExamChoices(self.choices, self.task), self._changed)
        self._launcher = Launcher(self.ui, runner, self.refresh, wording.FOLLOW)
        self._result = FollowResultView(self.ui, self.task, self._launcher.status)
        self._watcher = SceneWatcher(self.refresh)
        self._forced_scans: list[Any] = []
        self.ui.followButton.connect("clicked()", self._on_follow)
        self.ui.editButton.connect("clicked()", self._on_edit)
        self.ui.forceBox.connect("clicked(bool)", self._on_force)
        self.ui.examsTable.connect("cellClicked(int,int)", lambda row, column: self.refresh())

    @property
    def choices(self) -> Choices:
        return Choices(self._parameter_node())

    @property
    def follow_up(self) -> SceneFollowUp | None:
        table = self.choices.reference("FollowUp")
        return SceneFollowUp(table) if table else None

    def enter(self) -> None:
        self._entered = True
        self._watcher.start()
        self.refresh()

    def exit(self) -> None:
        self._entered = False
        self._watcher.stop()
        self._result.show_views(False)

    def refresh(self) -> None:
        ui, busy = self.ui, self._launcher.busy
        self.form.refresh()
        obstacle = self.form.obstacle()
        set_message(ui.hintLabel, obstacle)
        ui.forceBox.checked = bool(self._forced_scans) and self._forced_scans == self._scans()
        ui.choicesArea.enabled = not busy
        ui.followButton.enabled = not (busy or obstacle)
        ui.followButton.visible = not busy
        ui.editButton.enabled = self._editable() is not None
        if self._entered:  # Another tab may have the layout.
            self._result.show(self.follow_up)

    def _scans(self) -> list[Any]:
        return [exam.scans for exam in ExamChoices(self.choices, self.task).exams]

    def _editable(self) -> Any:
        exam, follow_up = self.form.exam, self.follow_up
        node = exam.labels or (labels_in(follow_up, exam) if follow_up else None)
        return node if node is not None and node.IsA(SEGMENTATION_CLASS) else None

    def _changed(self) -> None:
        stale = "The result below is from earlier choices. Click Follow up to apply these."
        self._launcher.status.show_idle(stale if self.follow_up else "")
        self.refresh()

    def _on_force(self, ticked: bool) -> None:
        """It holds for these scans only, and is never saved."""
        self._forced_scans = self._scans() if ticked else []

    def _on_edit(self) -> None:
        """The next run takes the edited labels as they are."""
        node, scan = self._editable(), self.form.exam.first
        self.form.use_labels(node)
        self._result.show_views(False)
        results.open_editor(node, scan)

    def _on_follow(self) -> None:
        choices, name = self.choices, self.task.name
        models = read_offer().chosen_models(name, choices.names("Models", name))
        exams = ExamChoices(choices, self.task).exams
        job = FollowJob(self.task, exams, models, chosen_device(choices), self.ui.forceBox.checked)
        self._launcher.start(job.plan, self._on_result)

    def _on_result(self, follow_up: SceneFollowUp) -> None:
        self.choices.set_reference("FollowUp", to=follow_up.table)
        if labels := follow_up.node("Labels", len(follow_up.course.exams)):
            results.show_only(labels)
        if self._entered:  # A user who has moved on keeps their layout.
            self._result.show(follow_up)
            self._result.show_views(True)
