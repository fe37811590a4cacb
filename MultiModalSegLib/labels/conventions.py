"""Which structure each value of a label map marks, and how to tell that from a file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from MultiModalSegLib.data.declaration import builtin_tasks, declarations, is_builtin
from MultiModalSegLib.data.segments import Legend
from MultiModalSegLib.data.task import BACKGROUND, Task
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.schema import parse, read_toml

PLAIN = "plain"  # in place of a convention's name: the values are compared as they are
UNSEEN = "ignore"  # nnU-Net's name for the label of voxels that nobody has looked at


class UnsettledConvention(InputError):
    """The values fit several conventions. Other cases of the same data set may still tell which."""


@dataclass(frozen=True)
class Convention:
    """A structure that no value marks is unlabelled: it is neither scored nor trained as background."""

    name: str
    title: str
    task: str
    values: dict[str, str]  # the structure that each marks; "background" for one that the task leaves out
    wider: tuple[int, ...] = ()  # values that cover their structure and more besides
    file_names: str | None = None  # a pattern that the data set's label files match
    borrowed_names: str | None = None  # likewise, for a file whose values fit no convention that is so named
    sure_names: bool = False  # a file so named that holds other values is refused
    described: dict[str, str] = field(default_factory=dict)  # the labels as its dataset.json names them
    least: int = 0  # how many of the values a map must hold before they alone point to the task
    telling: tuple[int, ...] = ()  # values that a map must all hold for this to be likely by its values alone

    def structure_of(self, value: int) -> str:
        return self.values[str(value)] if value else BACKGROUND

    def covers(self, values: Collection[int]) -> bool:
        return all(str(value) in self.values for value in values if value)

    def is_described_by(self, labels: Mapping[str, tuple[int, ...]]) -> bool:
        own = {name: (int(value),) for value, name in self.described.items()}
        return bool(own) and own == {name.lower(): values for name, values in labels.items()}

    def unlabelled(self, task: Task) -> tuple[str, ...]:
        """The structures that lie unmarked in this convention's background."""
        marked = {*self.values.values(), *self._undivided_parts(task)}
        return tuple(name for name in task.structure_names if name not in marked)

    def scorable(self, task: Task) -> tuple[str, ...]:
        """The structures and regions that this convention marks just as the task defines them."""
        inexact = {*self.unlabelled(task), *(self.structure_of(value) for value in self.wider)}
        joined = self._undivided_parts(task)
        parts = {name: set(task.parts(name)) for name in task.scored_names}
        return tuple(
            name for name, own in parts.items() if not own & inexact and (joined <= own or not joined & own)
        )

    def _undivided_parts(self, task: Task) -> set[str]:
        """The structures that it marks only as one whole."""
        if not task.undivided or task.undivided.structure.name not in self.values.values():
            return set()
        return set(task.parts(task.undivided.region)) - set(self.values.values())


@cache
def conventions() -> dict[str, Convention]:
    """Those in each built-in task's conventions.toml, and the task's own if that file does not give it."""
    found = {}
    for task, declared in declarations().items():
        path = declared.folder / "conventions.toml"
        for name, table in (read_toml(path) if path.exists() else {}).items():
            found[name] = parse(Convention, {"name": name, "task": task, **table}, path)
        found.setdefault(task, _written_convention(declared.task))
    return found


def own_convention(task: Task) -> Convention:
    """The values that results for `task` are written in."""
    return conventions()[task.name] if is_builtin(task) else _written_convention(task)


def _written_convention(task: Task) -> Convention:
    values = {str(structure.value): structure.name for structure in task.written_structures}
    return Convention(task.name, task.title, task.name, values, least=len(values) + 1)


def named_convention(name: str) -> Convention:
    known = conventions()
    remedy = f"Use one of: {', '.join(known)}."
    require(name.lower() in known, f"There is no label convention {name!r}.", remedy, code="convention")
    return known[name.lower()]


def fitting_conventions(values: Collection[int], task: Task | None) -> list[Convention]:
    known = [own_convention(task)] if task and not is_builtin(task) else conventions().values()
    covering = [one for one in known if one.covers(values) and set(one.telling) <= set(values)]
    if task:
        return [convention for convention in covering if convention.task == task.name]
    return [convention for convention in covering if len(set(values) - {0}) >= convention.least]


def only_convention(
    path: Path, values: Collection[int], fitting: Sequence[Convention], settled: Collection[Convention] = ()
) -> Convention | None:
    """Choose among `fitting` conventions, which must all mean the same by `values`.

    Those that other files of the data set were found to have, the `settled` ones, are tried first.
    """
    present = sorted(set(values) - {0})

    def meaning(convention: Convention) -> tuple[object, ...]:
        scorable = convention.scorable(builtin_tasks()[convention.task])
        return scorable, *(convention.structure_of(value) for value in present)

    for candidates in ([convention for convention in fitting if convention in settled], fitting):
        if len(candidates) == 1 or len(set(map(meaning, candidates))) == 1:
            return candidates[0]
    if not fitting:
        return None
    raise UnsettledConvention(
        f"The values in {path} ({', '.join(map(str, present)) or 'only 0'}) fit more than one label "
        f"convention: {', '.join(c.name for c in fitting)}.",
        f"Name the right one, or {PLAIN} to take them as bare numbers, or match each segment to a structure.",
        code="convention",
        subject=str(path),
        option="convention",
        example=fitting[0].name,
    )


def declared_convention(legend: Legend, values: Collection[int]) -> Convention | None:
    """The convention that the file's header, its data set's dataset.json or its name points to."""
    path, covering = legend.path, [one for one in conventions().values() if one.covers(values)]
    if marked := next((c for c in covering if c.name == marked_task(legend.header)), None):
        return marked
    if described := description_near(path.absolute().parent).labels:
        return next((c for c in covering if c.is_described_by(described)), None)

    def is_named(pattern: str | None) -> bool:
        return bool(pattern and re.search(pattern, path.name, re.IGNORECASE))

    named = [one for one in covering if is_named(one.file_names)]
    if named := named or [one for one in covering if is_named(one.borrowed_names)]:
        return named[0]
    for convention in conventions().values():
        if convention.sure_names and is_named(convention.file_names):
            raise InputError(
                f"{path} is named like {convention.title} labels, but holds other values "
                f"({', '.join(map(str, sorted(values)))}).",
                "Name their convention, or match each value to a structure.",
                code="convention",
                subject=str(path),
                option="convention",
                example="NAME",
            )
    return None
