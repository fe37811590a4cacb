"""Tasks made from the labels themselves: a user's data set, an imported model's, or a plain reference's."""

import colorsys
import hashlib
from collections.abc import Mapping, Sequence
from itertools import count

from MultiModalSegLib.data.segments import Legend, Segment, Segments
from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Code, Input, Region, Structure, Task, Term
from MultiModalSegLib.labels.choices import LabelChoices
from MultiModalSegLib.labels.conventions import PLAIN, UNSEEN, Convention
from MultiModalSegLib.labels.labelling import Assignment, Labelling, labelling_from
from MultiModalSegLib.messages import InputError, require

_LONGEST_TITLE = 50


def task_from_labels(
    inputs: Sequence[str],
    labels: Sequence[Segment],
    regions: Mapping[str, Sequence[int]],
    name: str = "",
    title: str = "",
) -> Task:
    """Make a structure of each label, and a region of each named set of their values.

    Without a `name`, the task is named by its content, so that models from the same kind of data share one.
    Stored runs hold their task, so the names and colours made here must never change.
    """
    require(
        labels, "The label files mark nothing: all their voxels are 0.", "Check the data set.", code="labels"
    )
    structures = [_structure(label, index, len(labels)) for index, label in enumerate(labels)]
    names = {structure.value: structure.name for structure in structures}
    content = tuple(inputs), [(label.values[0], label.name) for label in labels]
    listed = ", ".join(structure.title for structure in structures)
    if len(listed) > _LONGEST_TITLE or not all(label.name for label in labels):
        listed = "1 label" if len(labels) == 1 else f"{len(labels)} labels"
    return Task(
        name or f"own-{hashlib.sha256(ascii(content).encode()).hexdigest()[:8]}",
        title or f"{listed} in {', '.join(inputs)}",
        tuple(map(Input, inputs, inputs)),
        tuple(structures),
        regions=tuple(Region(key, key, tuple(names[value] for value in own)) for key, own in regions.items()),
    )


def task_of_data_sets(inputs: Sequence[str], legends: Sequence[Legend], title: str) -> Task:
    """The task with a structure for each value, or name drawn in Slicer, that any label file holds."""
    masks = {legend.mask_value: legend for legend in legends if legend.filled}
    if None not in masks and len(masks) > 1:
        stored = " and ".join(f"{legend.path} with {value}" for value, legend in masks.items())
        raise InputError(f"The masks are stored differently: {stored}.", "Give all one value.", code="labels")
    names: dict[int, str] = {}
    drawn: dict[str, tuple[int, str]] = {}
    for legend, segment in ((one, s) for one in legends for s in one.filled if s.name != UNSEEN):
        if segment in legend.undeclared:  # its case is refused later, with the other problems
            continue
        name = _name(segment) if segment.is_named and len(segment.values) == 1 else ""
        if legend.from_slicer and name:
            drawn.setdefault(name.casefold(), (segment.values[0], name))
            continue
        for value in (
            (segment.stated_value,) if legend.from_slicer and segment.stated_value else segment.values
        ):
            cause = f"Label {value} is {names.get(value)} in one data set and {name} in another."
            agreed = not name or names.get(value, "") in ("", name)
            require(agreed, cause, "Give them the same values, or train on one.", code="labels")
            names[value] = name or names.get(value, "")
    for key, (value, name) in drawn.items():
        if key not in map(str.casefold, names.values()):
            names[next(free for free in count(value) if free not in names)] = name
    regions = {s.name: s.values for legend in legends for s in legend.filled if len(s.values) > 1}
    labels = [Segment((value,), name) for value, name in sorted(names.items())]
    return task_from_labels(inputs, labels, regions, title=title)


def plain_labelling(
    reference: Segments, source: str, others: Sequence[Legend], choices: LabelChoices
) -> Labelling:
    """Score each of the reference's segments as a structure, and each bare value that only `others` hold."""
    chosen = choices.chosen_names(reference, source)
    assigned: Assignment = {s: (_name(s), "name" if s.name else "value") for s in reference.segments}
    assigned |= {segment: (name, "choice") for segment, name in chosen.items()}
    terms = {name: segment.term for segment, (name, _) in assigned.items() if name}
    values = {str(s.values[0]): name for s, (name, _) in assigned.items() if name and len(s.values) == 1}
    if not any(segment.name for segment in reference.segments) and not chosen:
        unlike = [other for other in others if not (other.mask_value and reference.mask_value)]
        matched = {key.rpartition(":")[2] for key in choices.matches}  # these count as what they match
        for value in sorted({value for other in unlike for value in other.values} - reference.values):
            if str(value) not in matched:
                terms[str(value)], values[str(value)] = "", str(value)
    labels = [Segment((n,), name, term=terms.get(name, "")) for n, name in enumerate(terms or ["1"], 1)]
    task = task_from_labels(["scan"], labels, {}, PLAIN, "Plain labels")
    convention = Convention(PLAIN, task.title, PLAIN, {} if reference.layered else values)
    return labelling_from(reference, source, task, assigned, convention)


def _name(segment: Segment) -> str:
    """A task keeps the names of the background's classes for itself."""
    return segment.label.title() if segment.label in (BACKGROUND, HEALTHY) else segment.label


def _structure(label: Segment, index: int, total: int) -> Structure:
    """The colours go around the wheel, and every other one is darker so that neighbours differ."""
    parts = colorsys.hsv_to_rgb(index / total, 0.7, 0.72 if index % 2 else 0.95)
    red, green, blue = (round(255 * part) for part in parts)
    scheme, _, value = label.term.partition("^")
    code = Code(scheme, value, label.label)
    term = Term(code, code) if label.term else None
    return Structure(
        label.values[0], label.label, label.name or f"Label {label.label}", (red, green, blue), term
    )
