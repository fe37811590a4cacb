"""Which structure each value of a label map marks, and how to tell that from a file."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.tasks import BACKGROUND, Task, builtin_tasks
from MultiModalSegLib.schema import parse, read_toml
from MultiModalSegLib.storage import read_json

OWN_MARK = "MultiModalSeg labels: "  # followed by the task's name, in the header of every result


@dataclass(frozen=True)
class Convention:
    """The fields are explained in conventions.toml."""

    name: str
    title: str
    task: str
    values: dict[str, str]
    wider: tuple[int, ...] = ()
    file_names: str | None = None
    described: dict[str, str] = field(default_factory=dict)
    least: int = 0

    def structure_of(self, value: int) -> str:
        return self.values[str(value)] if value else BACKGROUND

    def covers(self, values: Collection[int]) -> bool:
        return all(str(value) in self.values for value in values if value)

    def unlabelled(self, task: Task) -> tuple[str, ...]:
        """The structures that lie unmarked in this convention's background."""
        return tuple(name for name in task.structure_names if name not in self.values.values())

    def scorable(self, task: Task) -> tuple[str, ...]:
        """The structures and regions that this convention marks just as the task defines them."""
        inexact = {*self.unlabelled(task), *(self.structure_of(value) for value in self.wider)}
        return tuple(name for name in task.scored_names if not inexact & set(task.parts(name)))


@cache
def conventions() -> dict[str, Convention]:
    path = Path(__file__).with_name("conventions.toml")
    return {name: parse(Convention, {"name": name, **table}, path) for name, table in read_toml(path).items()}


def own_convention(task: Task) -> Convention:
    """The values that results for `task` are written in."""
    if task.name in builtin_tasks():
        return conventions()[task.name]
    values = {str(structure.value): structure.name for structure in task.written_structures}
    return Convention(task.name, task.title, task.name, values)


def named_convention(name: str) -> Convention:
    if name.lower() not in conventions():
        raise InputError(f"There is no label convention {name!r}. Use one of: {', '.join(conventions())}.")
    return conventions()[name.lower()]


def identify(
    path: Path, values: Collection[int], header: Mapping[str, str], task: Task | None = None
) -> Convention | None:
    """The convention of a label file that holds `values`, or None if it fits none. Never guesses."""
    if task and task.name not in builtin_tasks():
        return own_convention(task) if own_convention(task).covers(values) else None
    present = sorted(value for value in values if value)
    fitting = [c for c in conventions().values() if c.covers(present) and (not task or c.task == task.name)]
    if declared := declared_convention(path, header, fitting):
        return declared
    fitting = [convention for convention in fitting if len(present) >= convention.least]
    meanings = {
        (c.task, c.unlabelled(builtin_tasks()[c.task]), *(c.structure_of(value) for value in present))
        for c in fitting
    }
    if len(meanings) > 1:
        raise InputError(
            f"The values in {path} ({', '.join(map(str, present)) or 'only 0'}) fit more than one label "
            f"convention: {', '.join(c.name for c in fitting)}. Name the right one with --convention."
        )
    return fitting[0] if fitting else None


def declared_convention(
    path: Path, header: Mapping[str, str], candidates: Collection[Convention]
) -> Convention | None:
    """The candidate that the file's header, its data set's dataset.json or its name points to."""
    described = _described_labels(path)
    for evidence in (
        lambda c: OWN_MARK + c.name in header.values(),
        lambda c: c.described and c.described == described,
        lambda c: not described and c.file_names and re.search(c.file_names, path.name, re.IGNORECASE),
    ):
        if found := next(filter(evidence, candidates), None):
            return found
    return None


def _described_labels(path: Path) -> dict[str, str]:
    """The foreground labels in the dataset.json beside a label file's folder, as value: name."""
    description = path.absolute().parent.parent / "dataset.json"
    content = read_json(description) if description.is_file() else None
    labels = content.get("labels") if isinstance(content, dict) else None
    if not isinstance(labels, dict):
        return {}
    pairs = (
        (key, value) if key.isdigit() else (value, key) for key, value in labels.items()
    )  # nnU-Net's way
    return {str(value): str(name).lower() for value, name in pairs if str(value) != "0"}
