"""What each segment of a label file marks: by the user's choice, else by term, then name, then value.

Evaluation and training both read their references through `interpret`.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.data.segments import Legend, Segment
from MultiModalSegLib.data.task import BACKGROUND, Task
from MultiModalSegLib.io.provenance import recorded
from MultiModalSegLib.labels.choices import IGNORED, REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import (
    PLAIN,
    UNSEEN,
    Convention,
    UnsettledConvention,
    conventions,
    declared_convention,
    fitting_conventions,
    only_convention,
    own_convention,
)
from MultiModalSegLib.labels.labelling import Assignment
from MultiModalSegLib.labels.vocabulary import by_name, by_term
from MultiModalSegLib.messages import InputError, require


def interpret(
    legend: Legend, task: Task, choices: LabelChoices, settled: Collection[Convention]
) -> tuple[Assignment, Convention | None]:
    """Return what a reference's segments mark, and its convention. `settled` are its cohort's others."""
    assigned = by_choice(legend, REFERENCE, task, choices)
    if named := choices.conventions.get(REFERENCE):
        convention = checked_convention(named, legend, task, assigned)
        return by_value(legend.segments, convention) | assigned, convention
    assigned = by_meaning(legend, task) | assigned
    found = shown_convention(legend, task, assigned, settled)
    return by_value(open_to_value(legend, assigned), found) | assigned if found else assigned, found


def map_convention(
    legend: Legend, task: Task, named: str | None, settled: Collection[Convention] = ()
) -> Convention:
    """The convention of labels to train on, in which every value that has voxels must mean something."""
    present = replace(legend, segments=legend.filled)
    choices = LabelChoices.parse(named, {UNSEEN: IGNORED}, (), ())
    assigned, found = interpret(present if named else legend, task, choices, settled)
    values, own = unchosen_values(present, assigned), own_convention(task)
    described = {
        str(s.values[0]): name for s, (name, _) in assigned.items() if name and name in task.structure_names
    }
    if not found and is_builtin(task) and values <= set(map(int, described)) and not legend.from_slicer:
        found = replace(own, values=described)
    if not (legend.from_slicer and any(segment.is_named or segment.layer for segment in legend.filled)):
        found = found or only_convention(legend.path, values, fitting_conventions(values, task), settled)
        if found:
            return found
    raise InputError(
        f"The labels in {legend.path} ({', '.join(segment.label for segment in legend.filled)}) are not all "
        f"among {', '.join(structure.title for structure in task.structures)}, by name or by any convention.",
        "Rename or remove the others, or check the task.",
        code="labels",
        subject=legend.file,
    )


def structure_named(text: str, task: Task) -> str | None:
    names = {
        name.casefold(): name for name in (*task.scored_names, *(s.name for s in task.written_structures))
    }
    return by_name(text, task) or names.get(text.casefold())


def by_choice(legend: Legend, source: str, task: Task, choices: LabelChoices) -> Assignment:
    return {
        segment: (text and require_structure(text, task), "choice")
        for segment, text in choices.chosen_names(legend, source).items()
    }


def require_structure(text: str, task: Task) -> str:
    if name := structure_named(text, task):
        return name
    raise InputError(f"There is no structure {text!r}.", f"Use one of: {', '.join(task.scored_names)}.")


def by_meaning(legend: Legend, task: Task) -> Assignment:
    """The segments that a coded term or a name identifies."""
    named = {s: by_name(s.name, task) if s.is_named or s.stated_value else None for s in legend.segments}
    vague = task.undivided.structure.name if task.undivided else None
    assigned: Assignment = {}
    for segment, name in named.items():
        coded = by_term(segment.term, task)
        # One term on segments that are named as different structures does not tell them apart.
        shared = len({named[other] for other in named if other.term == segment.term} - {None}) > 1
        if coded and not shared and not (name and coded == vague and name != vague):
            assigned[segment] = (coded, "term")
        elif name:
            assigned[segment] = (name, "name")
    return assigned


def open_to_value(legend: Legend, assigned: Assignment) -> list[Segment]:
    """The segments whose value may tell what they are.

    Values repeat between layers, and a segment that is coded as something else is something else. Slicer
    numbers segments as they are drawn, so 1, 2, 3 says nothing about those that someone has named, and no
    value says anything about a segment that was added to one of our results.
    """
    if legend.layered or (legend.from_slicer and assigned and recorded(legend.header).is_ours):
        return []
    return [
        s
        for s in legend.segments
        if s not in assigned and not s.term and len(s.values) == 1 and not (legend.is_as_drawn and s.is_named)
    ]


def agrees(convention: Convention, assigned: Assignment) -> bool:
    """Whether the segments known by term or name have the values that the convention gives them."""
    return all(
        convention.values.get(str(segment.values[0])) == name
        for segment, (name, by) in assigned.items()
        if by != "choice"
    )


def by_value(segments: Collection[Segment], convention: Convention) -> Assignment:
    names = {segment: convention.values.get(str(segment.values[0])) for segment in segments}
    return {s: (None if name == BACKGROUND else name, "value") for s, name in names.items() if name}


def drawn_structures(legend: Legend, task: Task) -> dict[Segment, str] | None:
    """For a segmentation from Slicer in which every filled segment says which structure it is."""
    known, written = by_meaning(legend, task), [structure.name for structure in task.written_structures]
    names = {segment: known.get(segment, (None,))[0] or "" for segment in legend.filled}
    listed = {name for name, _ in known.values()}
    made_up = [region.name for region in task.regions if listed >= set(region.structures)]
    names = {segment: name for segment, name in names.items() if name not in made_up}  # as in our RTSTRUCT
    return names if legend.from_slicer and all(name in written for name in names.values()) else None


def unchosen_values(legend: Legend, assigned: Assignment) -> set[int]:
    chosen = [segment for segment, (_, by) in assigned.items() if by == "choice"]
    return {value for segment in legend.segments if segment not in chosen for value in segment.values}


def checked_convention(name: str, legend: Legend, task: Task, chosen: Assignment) -> Convention:
    """The convention that the user has named, provided that the file fits it.

    A cohort may mix it with another that only numbers a structure differently, as BraTS 2021 and 2023 do.
    Masks of an undivided whole may be mixed with labels of its parts.
    """
    convention = own_convention(task) if name == PLAIN else conventions()[name]
    require_task(legend, task, convention.task)
    values = unchosen_values(legend, chosen)
    if not convention.covers(values):
        with suppress(InputError):
            shown = declared_convention(legend, values)
            shown = shown or only_convention(legend.path, values, fitting_conventions(values, task))
            shared = [str(value) for value in values if convention.covers([value])]
            is_mask = task.undivided and {*convention.values.values()} == {task.undivided.structure.name}
            if shown and (
                is_mask or (shared and all(shown.values[k] == convention.values[k] for k in shared))
            ):
                convention = shown
    require(
        convention.covers(values) and not legend.layered,
        f"The labels in {legend.path} ({', '.join(map(str, sorted(values)))}) do not fit {name}.",
        "Name another convention, or match each segment to a structure.",
        code="convention",
        subject=legend.file,
    )
    return convention


def shown_convention(
    legend: Legend, task: Task, assigned: Assignment, settled: Collection[Convention]
) -> Convention | None:
    """The convention that the file itself shows, and that agrees with the segments known so far."""
    values, rest = unchosen_values(legend, assigned), open_to_value(legend, assigned)
    is_described = not legend.from_slicer and any(segment.is_named for segment in legend.segments)
    if not is_builtin(task):
        own = own_convention(task)
        return own if (rest or not assigned) and own.covers(values) and agrees(own, assigned) else None
    if legend.from_slicer and legend.segments and not rest:
        return None
    declared = declared_convention(legend, values)
    if declared and agrees(declared, assigned):
        require_task(legend, task, declared.task)
        return declared
    if is_described or (assigned and not rest):
        return None
    taken = {name for name, by in assigned.values() if by != "choice"}
    fitting = [
        convention
        for convention in fitting_conventions(values, task)
        if agrees(convention, assigned) and not taken & {convention.structure_of(s.values[0]) for s in rest}
    ]
    try:
        return only_convention(legend.path, values, fitting, settled)
    except UnsettledConvention:
        if taken:
            return None  # the segments that are known are scored, and the rest listed
        raise


def require_task(legend: Legend, task: Task, found: str | None) -> None:
    cause = f"{legend.path} holds {found} labels, but is compared with {task.name} labels."
    fits = found in (None, task.name) or task.name == PLAIN
    require(fits, cause, "Check the files, the task and the convention.", code="task", subject=legend.file)
