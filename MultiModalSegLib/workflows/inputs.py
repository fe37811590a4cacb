"""From the models and scans that a call names to models and cases."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.declaration import builtin_task, builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.content import settle_case
from MultiModalSegLib.datasets.finding import find_cases, guess_task
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.memory import MemoryPath
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import common_task
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, as_path, one_or_many

Inputs = PathLike | Mapping[str, PathLike]  # what find_cases takes, or one case's scans by input name
T = TypeVar("T")


def find_models(names: PathLike | Sequence[PathLike]) -> list[Model]:
    return [find_model(name) for name in one_or_many(names)]


def task_of(models: Sequence[Model], name: str | None) -> Task | None:
    """The task that the models and the user agree on; None leaves it to the scans."""
    if not models:
        return builtin_task(name) if name else None
    task = common_task(models)
    require(
        not name or name.lower() == task.name.lower(),
        f"The model {models[0].name} is for the task {task.name}, not {name}.",
        "Choose another model, or leave the task out.",
        option="task",
    )
    return task


def task_and_cases(
    inputs: Inputs,
    task: Task | None,
    modality: str | None,
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    reporter: Reporter = SILENT,
    settle: bool = True,
) -> tuple[Task, list[Case]]:
    """Find the cases, and the built-in task that takes them if none is given. `Hints` explains the rest."""
    order = tuple(order.replace(",", " ").split() if isinstance(order, str) else order)
    wishes = {name: str(wish) for name, wish in (series or {}).items()}
    if isinstance(inputs, Mapping):
        task = task or _task_taking(inputs)
        scans = {name: as_path(path) for name, path in _by_own_names(inputs, task).items()}
        require(scans, "No scan was given.", "Give a folder, or files by input name.")
        case = case_of_scans(scans, task, Hints(modality, order, _by_own_names(wishes, task)))
        return task, [settle_case(case) if settle else case]
    if not task and (named := [*wishes, *filter(None, [modality])]):
        task = _task_taking(named)
    if not task and len(order) > 1:
        paired = [one for one in builtin_tasks().values() if one.paired]
        task = max(paired, key=lambda one: sum(bool(recognise_input(name, one)) for name in order))
    if isinstance(inputs, MemoryPath):
        return task_and_cases(_by_input(inputs, task, modality, order), task, None, order, settle=settle)
    task = task or guess_task(as_path(inputs))
    return task, find_cases(
        Path(inputs),
        task,
        modality,
        order=order,
        series=_by_own_names(wishes, task),
        settle=settle,
        reporter=reporter,
    )


def _by_input(image: Path, task: Task | None, modality: str | None, order: Sequence[str]) -> dict[str, Path]:
    """An image in memory has no folder or name that could say which scan it is."""
    names = [modality] if modality else [task and recognise_input(name, task) for name in order]
    if task and len(task.inputs) == 1:
        names = list(task.input_names)
    require(
        any(names),
        f"It is not known which scan {image} is.",
        "Give each image by its input's name, as in {'flair': image} or {'ct': image}.",
    )
    return {name: image for name in names if name}


def _task_taking(inputs: Collection[str]) -> Task:
    for task in builtin_tasks().values():
        if {name.lower() for name in inputs} <= set(task.input_names):
            return task
    raise InputError(f"No bundled model takes {' with '.join(inputs)}.", "Check the inputs, or name a model.")


def _by_own_names(values: Mapping[str, T], task: Task) -> dict[str, T]:
    own = {name.lower(): name for name in task.input_names}
    unknown = [name for name in values if name.lower() not in own]
    require(not unknown, f"The model has no input {', '.join(unknown)}. It takes {', '.join(own.values())}.")
    return {own[name.lower()]: value for name, value in values.items()}
