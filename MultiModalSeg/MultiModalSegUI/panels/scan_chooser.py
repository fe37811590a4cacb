"""The task box and the task's volume selectors. All panels share the choices behind them."""

from collections.abc import Callable, Sequence
from typing import Any

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.models.folder import Model

from ..offer import Offer, read_offer
from ..scene.choices import Choices, InputChoices
from .fields import KeyedBox
from .input_selectors import InputSelectors


class ScanChooser:
    """`models_key` is the word under which the panel keeps the names of its ticked models."""

    def __init__(
        self, ui: Any, parameter_node: Callable[[], Any], models_key: str, on_change: Callable[[], None]
    ) -> None:
        self._ui, self._parameter_node, self._on_change = ui, parameter_node, on_change
        self._models_key = models_key
        self.offer = Offer((), ())
        self.selectors: InputSelectors | None = None
        self._task_box = KeyedBox(ui.taskBox, self._on_task)

    @property
    def choices(self) -> Choices:
        return Choices(self._parameter_node())

    @property
    def task(self) -> Task:
        name = self.choices.text("Task")
        return self.offer.task(name, self.choices.names(self._models_key, name))

    @property
    def chosen(self) -> InputChoices:
        return InputChoices(self.choices, self.task)

    @property
    def model_names(self) -> list[str]:
        return self.choices.names(self._models_key, self.task.name)

    def pick_models(self, names: Sequence[str]) -> None:
        self.choices.set_names(self._models_key, self.task.name, to=list(names))
        self._on_change()

    def pick_model(self, model: Model) -> None:
        """Choose it alone, with its task."""
        self.choices.set_text("Task", to=model.spec.task.name)
        self.pick_models([model.name])

    def read_offer(self) -> None:
        self.offer = read_offer()

    def refresh(self) -> None:
        chosen = self.chosen
        if self.selectors is None or self.selectors.task != chosen.task:
            if self.selectors is not None:
                self.selectors.remove()
            self.selectors = InputSelectors(chosen.task, self._on_pick, self._on_pick_kind)
            self._ui.inputsArea.layout().addWidget(self.selectors.widget)
        chosen.fill()
        self.selectors.show(chosen)
        self._task_box.show({task.name: task.title for task in self.offer.tasks}, chosen.task.name)

    def _on_task(self, name: str) -> None:
        self.choices.set_text("Task", to=name)
        self._on_change()

    def _on_pick(self, slot: str, volume: Any) -> None:
        self.chosen.pick(slot, volume)
        self._on_change()

    def _on_pick_kind(self, name: str) -> None:
        self.chosen.pick_kind(name)
        self._on_change()
