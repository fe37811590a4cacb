"""Deciding what a reference's and a prediction's labels mean, or refusing where that would be a guess."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from MultiModalSegLib.data.declaration import builtin_tasks, is_builtin
from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.labels.assignment import (
    Assignment,
    agrees,
    by_choice,
    by_meaning,
    by_value,
    chosen_names,
    labelling_from,
    open_to_value,
    require_structure,
    structure_named,
)
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import (
    PLAIN,
    Convention,
    UnsettledConvention,
    conventions,
    declared_convention,
    fitting_conventions,
    only_convention,
    own_convention,
)
from MultiModalSegLib.labels.labelling import Labelling
from MultiModalSegLib.labels.plain import plain_labelling
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.spatial.grids import offset_in


def match_reference(
    segments: Segments,
    choices: LabelChoices,
    task: Task | None = None,
    predictions: Sequence[Segments] = (),
    settled: Collection[Convention] = (),
) -> Labelling:
    """Unless `task` is given, the reference decides it. `settled` are its cohort's other conventions."""
    named = choices.conventions.get(REFERENCE)
    try:
        task = task or _task_of(segments, REFERENCE, choices, predictions, settled)
        if task is None:
            return plain_labelling(segments, REFERENCE, predictions, choices)
        assigned = by_choice(segments, REFERENCE, task, choices)
        if named:
            found: Convention | None = _named_convention(named, segments, task, assigned)
        else:
            assigned = by_meaning(segments, task) | assigned
            found = _reference_convention(segments, task, assigned, settled)
    except UnsettledConvention as error:
        remedy = f" --convention {PLAIN} compares bare numbers, and --match names each segment's structure."
        raise UnsettledConvention(f"{error}{remedy}") from error
    if found:
        rest = segments.segments if named else open_to_value(segments, assigned)
        assigned = by_value(rest, found) | assigned
    absent = [require_structure(name, task) for name in choices.absent]
    labelling = labelling_from(segments, REFERENCE, task, assigned, found, absent)
    require(labelling.formulas, _no_match(segments, REFERENCE, task))
    return _with_notes(labelling, _reference_notes(labelling))


def match_unreferenced(
    predictions: Mapping[str, Segments], choices: LabelChoices, settled: Collection[Convention]
) -> Labelling:
    """Where there is neither a reference nor a model, the first prediction decides the task."""
    source, (first, *others) = next(iter(predictions)), predictions.values()
    choices = replace(
        choices, conventions={source: choices.conventions.get(REFERENCE, ""), **choices.conventions}
    )
    task = _task_of(first, source, choices, others, settled)
    if task:
        return match_prediction(first, source, choices, task)
    return plain_labelling(first, source, others, choices)


def match_prediction(
    segments: Segments, source: str, choices: LabelChoices, task: Task, reference: Labelling | None = None
) -> Labelling:
    """A prediction is in the task's own convention unless it shows otherwise."""
    assigned = by_choice(segments, source, task, choices)
    theirs = reference.convention if reference else None
    if named := choices.conventions.get(source):
        convention: Convention | None = _named_convention(named, segments, task, assigned)
        rest = list(segments.segments)
    else:
        _require_task(segments, task, marked_task(segments.header))
        assigned = by_meaning(segments, task) | assigned
        rest = open_to_value(segments, assigned)
        if task.name == PLAIN:
            # Two segments whose names differ are not the same structure for having the same value.
            if reference and any(segment.is_named for segment in reference.segments.segments):
                rest = [segment for segment in rest if not segment.is_named]
            elif len(segments.layers) == 1:
                rest = list(segments.segments)
            convention = theirs
        else:
            try:
                convention = _prediction_convention(segments, task, assigned, reference)
            except UnsettledConvention as error:
                raise InputError(_no_match(segments, source, task)) from error
    if convention:
        assigned = by_value(rest, convention) | assigned
    unknown = [segment.label for segment in segments.segments if segment in segments.filled - assigned.keys()]
    require(assigned or not unknown, _no_match(segments, source, task))
    if not named and (task.name == PLAIN or not any(by == "value" for _, by in assigned.values())):
        convention = None if assigned else convention
    # What a prediction has no segment for, it missed; unless a segment that is left out may be just that.
    spoken_for = {part for name, _ in assigned.values() if name for part in task.parts(name)}
    absent = () if unknown or convention else set(task.structure_names) - spoken_for
    labelling = labelling_from(segments, source, task, assigned, convention, absent)
    return _with_notes(labelling, _prediction_notes(labelling, reference, doubt=not named))


def _task_of(
    segments: Segments,
    source: str,
    choices: LabelChoices,
    predictions: Sequence[Segments],
    settled: Collection[Convention],
) -> Task | None:
    """None for labels that are compared as they are."""
    tasks = builtin_tasks()
    if named := choices.conventions.get(source):
        return None if named == PLAIN else tasks[conventions()[named].task]
    chosen = chosen_names(segments, source, choices)
    if texts := [text for text in chosen.values() if text]:
        return next((task for task in tasks.values() if any(structure_named(t, task) for t in texts)), None)
    if marked := marked_task(segments.header):
        return tasks.get(marked)
    expected = {marked for other in predictions if (marked := marked_task(other.header))}
    if expected - tasks.keys():
        return None  # a model for the user's own task writes that task's own values
    recognised = max(tasks.values(), key=lambda task: len(by_meaning(segments, task)))
    if by_meaning(segments, recognised):
        return recognised
    if _names_other_things(segments, predictions):
        return None
    values = _values(segments, chosen)
    if declared := declared_convention(segments.path, values, segments.header):
        return tasks[declared.task]
    if len(expected) == 1:
        task = tasks[expected.pop()]
        shared = any(values & other.values for other in predictions)
        if fitting_conventions(values, task) or not (shared or fitting_conventions(values, None)):
            return task
    convention = only_convention(segments.path, values, fitting_conventions(values, None), settled)
    return tasks[convention.task] if convention else None


def _names_other_things(segments: Segments, predictions: Sequence[Segments]) -> bool:
    names = {segment.name.casefold() for segment in segments.segments if segment.is_named}
    theirs = {segment.name.casefold() for other in predictions for segment in other.segments}
    described = names and not segments.from_slicer
    return bool(
        described or names & theirs or len(segments.layers) > 1 or any(s.term for s in segments.segments)
    )


def _values(segments: Segments, chosen: Collection[object]) -> set[int]:
    return {value for segment in segments.segments if segment not in chosen for value in segment.values}


def _unchosen_values(segments: Segments, assigned: Assignment) -> set[int]:
    return _values(segments, [segment for segment, (_, by) in assigned.items() if by == "choice"])


def _named_convention(name: str, segments: Segments, task: Task, chosen: Assignment) -> Convention:
    convention = own_convention(task) if name == PLAIN else conventions()[name]
    _require_task(segments, task, convention.task)
    values = _unchosen_values(segments, chosen)
    require(
        convention.covers(values) and len(segments.layers) == 1,
        f"The labels in {segments.path} ({', '.join(map(str, sorted(values)))}) do not fit the convention "
        f"{name}.",
        "Check --convention, or name each segment's structure with --match.",
    )
    return convention


def _reference_convention(
    segments: Segments, task: Task, assigned: Assignment, settled: Collection[Convention]
) -> Convention | None:
    values, rest = _unchosen_values(segments, assigned), open_to_value(segments, assigned)
    is_described = not segments.from_slicer and any(segment.is_named for segment in segments.segments)
    if not is_builtin(task):
        own = own_convention(task)
        return own if (rest or not assigned) and own.covers(values) and agrees(own, assigned) else None
    if segments.from_slicer and segments.segments and not rest:
        return None
    declared = declared_convention(segments.path, values, segments.header)
    if declared and agrees(declared, assigned):
        _require_task(segments, task, declared.task)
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
        return only_convention(segments.path, values, fitting, settled)
    except UnsettledConvention:
        if taken:
            return None  # the segments that are known are scored, and the rest listed
        raise


def _prediction_convention(
    segments: Segments, task: Task, assigned: Assignment, reference: Labelling | None
) -> Convention | None:
    own, values = own_convention(task), _unchosen_values(segments, assigned)
    theirs = reference.convention if reference else None
    if any(segment.is_named for segment in segments.segments):
        # Names of its own show that this is no result of ours, so its values must fit one convention.
        return _reference_convention(segments, task, assigned, ()) if segments.from_slicer else None
    if marked_task(segments.header) and own.covers(values):
        return own
    if reference and theirs and theirs.covers(values):
        only_theirs = len(values) < own.least and len(values) == len(theirs.values)
        if (
            only_theirs
            or not own.covers(values)
            or segments.path.resolve() == reference.segments.path.resolve()
        ):
            return theirs
    if own.covers(values):
        return own
    return only_convention(segments.path, values, fitting_conventions(values, task))


def _require_task(segments: Segments, task: Task, found: str | None) -> None:
    require(
        found in (None, task.name) or task.name == PLAIN,
        f"{segments.path} holds {found} labels, but is compared with {task.name} labels.",
        "Check the files and --convention.",
    )


def _no_match(segments: Segments, source: str, task: Task) -> str:
    labels = [segment.label for segment in segments.segments] or ["1"]
    prefix = "" if source == REFERENCE else f"{source}:"
    example = f'--match "{prefix}{labels[0]}={task.scored_names[0]}"'
    return (
        f"The labels in {segments.path} ({', '.join(labels)}) cannot be matched to "
        f"{', '.join(task.scored_names)}. Say what they are, as in {example}, "
        f"or give --convention {prefix}NAME."
    )


def _with_notes(labelling: Labelling, notes: Sequence[str]) -> Labelling:
    if left_out := [match.segment for match in labelling.reading.matches if match.by is None]:
        notes = [f"Left out, since nothing matches them: {', '.join(left_out)}. See --match.", *notes]
    return replace(labelling, reading=replace(labelling.reading, notes=tuple(notes)))


def _reference_notes(reference: Labelling) -> list[str]:
    notes = []
    if marked_task(reference.segments.header):
        notes.append("This reference was written by MultiModalSeg. Check that it is not an earlier result.")
    if unscored := ", ".join(name for name in reference.task.scored_names if name not in reference.formulas):
        remedy = "" if reference.convention else " If the patient has none of a structure, give --absent."
        notes.append(f"Not scored, as the reference lacks or redefines them: {unscored}.{remedy}")
    return notes


def _prediction_notes(prediction: Labelling, reference: Labelling | None, doubt: bool) -> list[str]:
    if reference is None:
        return []
    notes = []
    if unscored := [name for name in reference.formulas if name not in prediction.formulas]:
        notes.append(f"No score for {', '.join(unscored)}, which these labels do not tell apart.")
    used, theirs, segments = prediction.convention, reference.convention, prediction.segments
    if (
        segments.filled
        and reference.segments.filled
        and offset_in(segments.grid, reference.segments.grid) is None
    ):
        notes.append("These labels lie on another grid, so each reference voxel took the nearest of them.")
    if doubt and used and theirs and not marked_task(segments.header) and theirs.covers(segments.values):
        differs = any(used.values.get(str(value)) != theirs.structure_of(value) for value in segments.values)
        remedy = f"--convention {prediction.reading.source}:{theirs.name}"
        if differs:
            notes.append(f"If these values are those of {theirs.title}, like the reference's, add {remedy}.")
    return notes
