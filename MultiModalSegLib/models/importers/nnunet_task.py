"""What an nnU-Net model's channels and labels mean, from the names in its dataset.json."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.segments import Segment
from MultiModalSegLib.data.task import BACKGROUND, Input, Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.dataset_json import read_description
from MultiModalSegLib.labels.conventions import UNSEEN
from MultiModalSegLib.labels.own_tasks import task_from_labels
from MultiModalSegLib.labels.vocabulary import by_name
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.spec import Outputs

OWN_TASK = "imported"


@dataclass(frozen=True)
class Meaning:
    task: Task
    inputs: tuple[str, ...]  # in the order of the network's channels
    outputs: Outputs


def meaning_of(path: Path) -> Meaning:
    """A bundled task where all the names are its own; otherwise a task that keeps the names and values."""
    described = read_description(path)
    channels = list(described.channels)
    labels = {name: values for name, values in described.labels.items() if name != UNSEEN}
    require(channels and labels, f"{path} names no channels, or no labels.", "Copy the trained folder again.")
    painted = list(described.region_order) if any(len(values) > 1 for values in labels.values()) else None
    if painted is None:
        labels = dict(sorted(labels.items(), key=lambda item: item[1]))
        consecutive = list(labels.values()) == [(value + 1,) for value in range(len(labels))]
        require(consecutive, f"The labels in {path} do not count up from 1, as nnU-Net's must.", "Mend them.")
    else:
        require(
            len(set(painted)) == len(painted) == len(labels),
            f"regions_class_order in {path} must give each region a value of its own.",
            "Mend it.",
        )
    known = (_as_bundled(task, channels, labels, painted) for task in builtin_tasks().values())
    return next(filter(None, known), None) or _as_own(channels, labels, painted)


def _as_bundled(
    task: Task, channels: list[str], labels: dict[str, tuple[int, ...]], painted: list[int] | None
) -> Meaning | None:
    inputs = tuple(filter(None, (recognise_input(name, task) for name in channels)))
    names = tuple(filter(None, (by_name(name, task) for name in labels)))
    if len(set(inputs)) < len(channels) or len(set(names)) < len(labels) or task.undivided_given(inputs):
        return None
    if not task.paired and len(inputs) > 1:
        return None
    if painted is None:
        complete = set(names) == set(task.structure_names)
        return Meaning(task, inputs, Outputs("softmax", (BACKGROUND, *names))) if complete else None
    # Each region must add one structure to the next, and be painted with that structure's value.
    nested = [len(task.parts(name)) for name in names] == list(range(len(task.structures), 0, -1))
    alike = all(set(values) >= set(painted[index:]) for index, values in enumerate(labels.values()))
    return Meaning(task, inputs, Outputs("sigmoid", names)) if nested and alike else None


def _as_own(channels: list[str], labels: dict[str, tuple[int, ...]], painted: list[int] | None) -> Meaning:
    names = [re.sub(r"\W+", "_", name.lower()).strip("_") for name in channels]
    if len(set(filter(None, names))) < len(names):
        names = [f"channel{index}" for index in range(len(names))]
    values = painted or [own[0] for own in labels.values()]
    # A region is painted with one value, which stays wherever no later region covers it.
    named = list(zip(values, labels.items(), strict=True))
    found = [Segment((value,), name if own == (value,) else f"label {value}") for value, (name, own) in named]
    regions = {
        name: [value, *(later for later in values[index + 1 :] if later in own)]
        for index, (value, (name, own)) in enumerate(named)
        if own != (value,)
    }
    task = task_from_labels(names, found, regions, OWN_TASK, "Imported from nnU-Net")
    task = replace(task, inputs=tuple(map(Input, names, channels)))
    return Meaning(task, tuple(names), Outputs("sigmoid", tuple(labels)) if painted else Outputs())
