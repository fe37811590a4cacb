"""The tasks and models that the panels offer: the built-in tasks, and those that users' models bring."""

from collections.abc import Sequence
from dataclasses import dataclass

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.models.catalogue import list_models
from MultiModalSegLib.models.folder import Model


@dataclass(frozen=True)
class Offer:
    tasks: tuple[Task, ...]
    models: tuple[Model, ...]

    def models_for(self, task_name: str) -> list[Model]:
        return [model for model in self.models if model.spec.task.name == task_name]

    def chosen_models(self, task_name: str, names: Sequence[str]) -> list[Model]:
        """With no names, the task's default. Empty if a named one is gone, lest another run in its place."""
        models = self.models_for(task_name)
        if not names:
            return [model for model in models if model.name == task_name] or models[:1]
        chosen = [model for model in models if model.name in names]
        return chosen if len(chosen) == len(names) else []

    def task(self, name: str, model_names: Sequence[str]) -> Task:
        """As the chosen model has it, since two users' tasks may share a name and differ in their inputs."""
        if models := self.chosen_models(name, model_names):
            return models[0].spec.task
        return next((task for task in self.tasks if task.name == name), self.tasks[0])


def read_offer() -> Offer:
    models = tuple(model for model in list_models() if not model.spec.corrects)
    tasks = dict(builtin_tasks())
    for model in models:
        tasks.setdefault(model.spec.task.name, model.spec.task)
    return Offer(tuple(tasks.values()), models)
