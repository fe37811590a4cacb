"""The volume selectors of a task, built from the task's own list of inputs."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from MultiModalSegLib.data.task import Task

from ..scene.choices import SCAN, InputChoices
from ..scene.studies import MULTIVOLUME_CLASS, SCAN_CLASS
from .fields import Form, set_up_selector


class InputSelectors(Form):
    def __init__(
        self, task: Task, on_pick: Callable[[str, Any], None], on_pick_kind: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.task = task
        titles = {item.name: item.title for item in task.inputs} if task.paired else {SCAN: "Scan"}
        self.selectors = {slot: self._add_selector(slot, title, on_pick) for slot, title in titles.items()}
        self.kind_box = None
        if not task.paired:
            self.kind_box = qt.QComboBox()
            self.kind_box.addItems([item.title for item in task.inputs])
            self.kind_box.connect("activated(int)", lambda index: on_pick_kind(task.input_names[index]))
            self.add_row("Type of scan:", self.kind_box)

    def show(self, chosen: InputChoices) -> None:
        for slot, selector in self.selectors.items():
            selector.setCurrentNode(chosen.volume(slot))
        if self.kind_box is not None:
            kind = chosen.kind()
            self.kind_box.currentIndex = self.task.input_names.index(kind) if kind else -1
            self.kind_box.enabled = chosen.volume(SCAN) is not None

    def _add_selector(self, slot: str, title: str, on_pick: Callable[[str, Any], None]) -> Any:
        selector = slicer.qMRMLNodeComboBox()
        classes = [SCAN_CLASS, MULTIVOLUME_CLASS] if self.task.takes_phases else [SCAN_CLASS]
        set_up_selector(selector, classes, lambda volume: on_pick(slot, volume))
        self.add_row(f"{title}:", selector)
        return selector


def input_hint(chosen: InputChoices) -> str:
    """What stands between these choices and a full result; empty if nothing does."""
    task, inputs = chosen.task, chosen.inputs()
    if not task.paired and not inputs and chosen.volume(SCAN):
        return f"Say whether the scan is {' or '.join(item.title for item in task.inputs)}."
    if not inputs:
        return "Load the scans, then choose them above." if task.paired else "Choose a scan."
    hints = []
    if chosen.mixes_exams():
        hints.append("These scans do not seem to come from one exam. Check them before you segment.")
    if undivided := task.undivided_given(inputs):
        needed = next(item.title for item in task.inputs if item.name == undivided.without)
        hints.append(f"Without '{needed}' the result is one segment: {undivided.structure.title}.")
    return "\n".join(hints)
