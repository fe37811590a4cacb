"""From the models and scans that a call names to models and cases."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.cases import Case, find_cases, guess_task
from MultiModalSegLib.imaging.naming import parse_name
from MultiModalSegLib.imaging.tasks import Task, builtin_tasks
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.schema import require
from MultiModalSegLib.workflows.cohorts import PathLike

Inputs = PathLike | Mapping[str, PathLike]  # a folder, or one case's files by input name


def find_models(names: PathLike | Sequence[PathLike]) -> list[Model]:
    return [find_model(name) for name in ([names] if isinstance(names, str | os.PathLike) else names)]


def task_and_cases(inputs: Inputs, task: Task | None, modality: str | None) -> tuple[Task, list[Case]]:
    """Without `task`, it is the bundled one that takes the inputs."""
    if isinstance(inputs, Mapping):
        task = task or _task_taking(inputs)
        return task, [_case_of(inputs, task)]
    require(not Path(inputs).is_file(), f"{inputs} is a file. Say what it is, as in --flair or --ct.")
    task = task or guess_task(Path(inputs))
    return task, find_cases(Path(inputs), task, modality)


def _task_taking(inputs: Mapping[str, PathLike]) -> Task:
    for task in builtin_tasks().values():
        if {name.lower() for name in inputs} <= set(task.input_names):
            return task
    raise InputError(f"No bundled model takes {' with '.join(inputs)}. Check the inputs, or give --model.")


def _case_of(inputs: Mapping[str, PathLike], task: Task) -> Case:
    own = {name.lower(): name for name in task.input_names}
    unknown = [name for name in inputs if name.lower() not in own]
    require(inputs, "No scan was given. Give a folder, or files with options such as --flair or --ct.")
    require(not unknown, f"The model has no input {', '.join(unknown)}. It takes {', '.join(own.values())}.")
    scans = {own[name.lower()]: Path(path) for name, path in inputs.items()}
    first = next(scans[name] for name in task.input_names if name in scans)
    return Case(parse_name(first.name, task).case or first.resolve().parent.name, scans)
