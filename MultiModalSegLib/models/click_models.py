"""Which click model corrects a task's labels. It loads before anything is installed."""

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.catalogue import find_model, list_models
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import has_task
from MultiModalSegLib.storage import PathLike


def click_models() -> list[Model]:
    return [model for model in list_models() if model.spec.corrects]


def named_click_model(name: PathLike) -> Model:
    model = find_model(name)
    require(
        model.spec.corrects,
        f"The model {model.name} segments, and takes no clicks.",
        "Name a click model, or leave the model out.",
        option="model",
    )
    return model


def click_model_for(task: Task) -> Model:
    """The first in the catalogue, where the bundled ones come before the user's."""
    for model in click_models():
        if has_task(model.spec, task):
            return model
    raise no_click_model(task.name)


def no_click_model(task_name: str) -> InputError:
    return InputError(
        f"There is no click model for the task {task_name}.",
        "Train one with the recipe clicks, and add it to the catalogue or name it.",
        code="no-click-model",
        option="model",
        example="FOLDER",
    )
