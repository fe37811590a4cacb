"""Assigning each segment to a structure: by the user's choice, else by term, then name, then value."""

from collections.abc import Collection

from MultiModalSegLib.data.segments import Segment, Segments
from MultiModalSegLib.data.task import BACKGROUND, Task
from MultiModalSegLib.labels.choices import IGNORED, LabelChoices
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.labels.labelling import Basis, Interpretation, Labelling, Match, formulas_for
from MultiModalSegLib.labels.vocabulary import by_name, by_term
from MultiModalSegLib.messages import InputError

Assignment = dict[Segment, tuple[str | None, Basis]]


def structure_named(text: str, task: Task) -> str | None:
    names = {
        name.casefold(): name for name in (*task.scored_names, *(s.name for s in task.written_structures))
    }
    return by_name(text, task) or names.get(text.casefold())


def chosen_names(segments: Segments, source: str, choices: LabelChoices) -> dict[Segment, str | None]:
    keys = {segment: choices.key_for(source, segment) for segment in segments.segments}
    texts = {segment: choices.matches[key] for segment, key in keys.items() if key is not None}
    return {segment: None if text.lower() in ("", IGNORED) else text for segment, text in texts.items()}


def by_choice(segments: Segments, source: str, task: Task, choices: LabelChoices) -> Assignment:
    return {
        segment: (text and require_structure(text, task), "choice")
        for segment, text in chosen_names(segments, source, choices).items()
    }


def require_structure(text: str, task: Task) -> str:
    if name := structure_named(text, task):
        return name
    raise InputError(f"There is no structure {text!r}.", f"Use one of: {', '.join(task.scored_names)}.")


def by_meaning(segments: Segments, task: Task) -> Assignment:
    named = {s: by_name(s.name, task) if s.is_named else None for s in segments.segments}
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


def open_to_value(segments: Segments, assigned: Assignment) -> list[Segment]:
    """The segments whose value may tell what they are.

    Values repeat between layers, and a segment that is coded as something else is something else. Slicer
    numbers segments as they are drawn, so 1, 2, 3 says nothing about those that someone has named.
    """
    if len(segments.layers) > 1:
        return []
    as_drawn = segments.from_slicer and segments.values == set(range(1, len(segments.segments) + 1))
    return [
        s
        for s in segments.segments
        if s not in assigned and not s.term and len(s.values) == 1 and not (as_drawn and s.is_named)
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


def labelling_from(
    segments: Segments,
    source: str,
    task: Task,
    assigned: Assignment,
    convention: Convention | None,
    absent: Collection[str] = (),
) -> Labelling:
    """A structure that the convention labels, or that is in `absent`, is empty if no segment marks it."""
    empty, inexact = set(absent), set()
    if convention:
        chosen = {str(segment.values[0]) for segment, (_, by) in assigned.items() if by == "choice"}
        kept = {int(value): name for value, name in convention.values.items() if value not in chosen}
        inexact = {name for value, name in kept.items() if value in convention.wider}
        withdrawn = {convention.values.get(value) for value in chosen}
        empty |= set(kept.values()).intersection(task.structure_names) - withdrawn
    marked: dict[str, list[Segment]] = {}
    for segment, (name, _) in assigned.items():
        vague = name not in task.scored_names
        if name and not (vague and segments.filled and segment not in segments.filled):
            marked.setdefault(name, []).append(segment)
    in_regions = {part for region in task.regions if region.name in marked for part in region.structures}
    marked = {name: [] for name in empty if name not in in_regions or name in absent} | marked
    formulas = formulas_for(task, {name: found for name, found in marked.items() if name not in inexact})
    title = convention.title if convention else "Matched segments"
    reading = Interpretation(source, str(segments.path), title, _matches(segments, source, assigned), ())
    return Labelling(segments, task, formulas, reading, convention)


def _matches(segments: Segments, source: str, assigned: Assignment) -> tuple[Match, ...]:
    labels = [segment.label for segment in segments.segments]
    return tuple(
        Match(
            segment.label,
            f"{source}:{segment.label if labels.count(segment.label) == 1 else segment.identifier}",
            *assigned.get(segment, (None, None)),
        )
        for segment in segments.segments
    )
