"""A task made from a data set's own input names, label values and label names."""

import colorsys
import hashlib
from collections.abc import Sequence
from itertools import count

from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Input, Region, Structure, Task
from MultiModalSegLib.messages import require
from MultiModalSegLib.training.data.examples import IGNORED
from MultiModalSegLib.training.data.label_facts import LabelFacts, stated_value

_LONGEST_TITLE = 50


def own_task(inputs: Sequence[str], labels: Sequence[LabelFacts], title: str = "") -> Task:
    """Named by its content, so that models from the same kind of data share a task."""
    names = _names_by_value(labels)
    require(names, "The label files mark nothing: all their voxels are 0.", "Check the data set.")
    structures = tuple(
        Structure(value, name or str(value), name or f"Label {value}", _colour(index, len(names)))
        for index, (value, name) in enumerate(sorted(names.items()))
    )
    regions = {
        segment.name: Region(segment.name, segment.name, tuple(names[v] or str(v) for v in segment.values))
        for facts in labels
        for segment in facts.segments
        if len(segment.values) > 1
    }
    digest = hashlib.sha256(ascii((tuple(inputs), sorted(names.items()))).encode()).hexdigest()[:8]
    listed = ", ".join(structure.title for structure in structures)
    short = all(names.values()) and len(listed) <= _LONGEST_TITLE
    what = listed if short else f"{len(structures)} label{'s' * (len(structures) > 1)}"
    return Task(
        f"own-{digest}",
        title or f"{what} in {', '.join(inputs)}",
        tuple(Input(name, name) for name in inputs),
        structures,
        regions=tuple(regions.values()),
    )


def is_part_of(task: Task, other: Task) -> bool:
    """Whether data for `task` are also data for `other`."""
    known = {structure.value: structure.name for structure in other.structures}
    return set(task.input_names) == set(other.input_names) and all(
        s.name in known.values() or (s.name == str(s.value) and s.value in known) for s in task.structures
    )


def _names_by_value(labels: Sequence[LabelFacts]) -> dict[int, str]:
    """A value without a name has an empty one."""
    names: dict[int, str] = {}
    drawn: dict[str, tuple[int, str]] = {}
    for facts in labels:
        for segment in facts.segments:
            if segment.name == IGNORED:
                continue
            name = segment.name if segment.is_named and len(segment.values) == 1 else ""
            name = name.title() if name in (BACKGROUND, HEALTHY) else name
            if facts.from_slicer and name:
                drawn.setdefault(name.casefold(), (segment.values[0], name))
                continue
            for value in (stated_value(segment),) if facts.from_slicer else segment.values:
                require(
                    not name or names.get(value, "") in ("", name),
                    f"Label {value} is {names.get(value)} in one data set and {name} in another.",
                    "Give them the same values, or train on one.",
                )
                names[value] = name or names.get(value, "")
    for key, (value, name) in drawn.items():
        if key not in map(str.casefold, names.values()):
            names[next(free for free in count(value) if free not in names)] = name
    return names


def _colour(index: int, total: int) -> tuple[int, int, int]:
    """Around the colour wheel, with every other one darker so that neighbours differ."""
    parts = colorsys.hsv_to_rgb(index / total, 0.7, 0.72 if index % 2 else 0.95)
    red, green, blue = (round(255 * part) for part in parts)
    return red, green, blue
