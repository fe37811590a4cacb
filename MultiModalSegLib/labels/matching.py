"""Deciding what a reference's and a prediction's labels mean, or refusing where that would be a guess."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.labels import assignment
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import (
    PLAIN,
    Convention,
    UnsettledConvention,
    fitting_conventions,
    only_convention,
    own_convention,
)
from MultiModalSegLib.labels.labelling import Assignment, Labelling, labelling_from, unmarked_structures
from MultiModalSegLib.labels.own_tasks import plain_labelling
from MultiModalSegLib.labels.task_choice import task_of
from MultiModalSegLib.labels.vocabulary import shared_structures
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.spatial.grids import offset_in


def match_reference(
    segments: Segments,
    choices: LabelChoices,
    task: Task | None = None,
    predictions: Sequence[Segments] = (),
    settled: Collection[Convention] = (),
) -> Labelling:
    """Unless `task` is given, the reference decides it. `settled` are its cohort's other conventions."""
    task = task or task_of(segments, REFERENCE, choices, predictions, settled)
    if task is None:
        if not choices.conventions and not choices.matches:
            _require_like_values(segments, predictions)
        return plain_labelling(segments, REFERENCE, predictions, choices)
    assigned, found = assignment.interpret(segments, task, choices, settled)
    absent = [assignment.require_structure(name, task) for name in choices.absent]
    labelling = labelling_from(segments, REFERENCE, task, assigned, found, absent)
    if not labelling.formulas:
        raise no_match(segments, REFERENCE, task)
    return _with_notes(labelling, _reference_notes(labelling))


def match_unreferenced(
    predictions: Mapping[str, Segments], choices: LabelChoices, settled: Collection[Convention]
) -> Labelling:
    """Where there is neither a reference nor a model, the first prediction decides the task."""
    source, (first, *others) = next(iter(predictions)), predictions.values()
    choices = replace(
        choices, conventions={source: choices.conventions.get(REFERENCE, ""), **choices.conventions}
    )
    task = task_of(first, source, choices, others, settled)
    if task:
        return match_prediction(first, source, choices, task)
    return plain_labelling(first, source, others, choices)


def match_prediction(
    segments: Segments, source: str, choices: LabelChoices, task: Task, reference: Labelling | None = None
) -> Labelling:
    """A prediction is in the task's own convention unless it shows otherwise."""
    assigned = assignment.by_choice(segments, source, task, choices)
    if reference and not assigned and source not in choices.conventions and _are_masks(segments, reference):
        assigned = {segments.segments[0]: (next(iter(reference.formulas)), "value")}
        return _with_notes(labelling_from(segments, source, task, assigned, None), ())
    theirs = reference.convention if reference else None
    if named := choices.conventions.get(source):
        convention: Convention | None = assignment.checked_convention(named, segments, task, assigned)
        rest = list(segments.segments)
    else:
        assignment.require_task(segments, task, marked_task(segments.header))
        assigned = assignment.by_meaning(segments, task) | assigned
        rest = assignment.open_to_value(segments, assigned)
        if task.name == PLAIN:
            # Two segments whose names differ are not the same structure for having the same value.
            if reference and any(segment.is_named for segment in reference.segments.segments):
                rest = [segment for segment in rest if not segment.is_named]
            elif not segments.layered:
                rest = list(segments.segments)
            convention = theirs
        else:
            try:
                convention = _prediction_convention(segments, task, assigned, reference)
            except UnsettledConvention as error:
                raise no_match(segments, source, task) from error
    if convention:
        assigned = assignment.by_value(rest, convention) | assigned
    unknown = [segment.label for segment in segments.filled if segment not in assigned]
    if unknown and not assigned:
        raise no_match(segments, source, task)
    if not named and (task.name == PLAIN or not any(by == "value" for _, by in assigned.values())):
        convention = None if assigned else convention
    # A structure without a segment was missed, unless one of the unmatched segments might be it.
    absent = () if unknown or convention else unmarked_structures(segments, task, assigned)
    labelling = labelling_from(segments, source, task, assigned, convention, absent)
    return _with_notes(
        labelling, _prediction_notes(labelling, reference, doubt=not named) if reference else ()
    )


def match_other_task(
    segments: Segments, source: str, choices: LabelChoices, own: Task, task: Task, reference: Labelling | None
) -> Labelling:
    """The result of a model whose task is `own`, as far as `task` has the same structures."""
    shared = shared_structures(own, task)
    assigned: Assignment = {
        s: (shared[s.values[0]], "name") for s in segments.segments if s.values[0] in shared
    }
    assigned |= assignment.by_choice(segments, source, task, choices)
    labelling = labelling_from(segments, source, task, assigned, None)
    return _with_notes(labelling, _prediction_notes(labelling, reference, doubt=False) if reference else ())


def _are_masks(prediction: Segments, reference: Labelling) -> bool:
    """Whether both are binary masks of the one structure, stored with different values, such as 1 and 255."""
    values = {prediction.mask_value, reference.segments.mask_value}
    bare = not any(segment.is_named for segment in prediction.segments)
    return len(values - {None}) == 2 and len(reference.formulas) == 1 and bare


def _prediction_convention(
    segments: Segments, task: Task, assigned: Assignment, reference: Labelling | None
) -> Convention | None:
    own, values = own_convention(task), assignment.unchosen_values(segments, assigned)
    theirs = reference.convention if reference else None
    if any(segment.is_named for segment in segments.segments):
        # Names of its own show that this is no result of ours, so its values must fit one convention.
        return assignment.shown_convention(segments, task, assigned, ()) if segments.from_slicer else None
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


def _require_like_values(reference: Segments, predictions: Sequence[Segments]) -> None:
    """Maps that share no value, as 1, 2, 3 and 85, 170, 255 do, would score 0 however well they agree."""
    is_mask = (reference.mask_value or 1) > 1
    if not is_mask and (len(reference.values) < 2 or any(s.is_named for s in reference.segments)):
        return
    held = "is a binary mask" if is_mask else f"holds the values {sorted(reference.values)}"
    for other in predictions:
        require(
            not other.filled
            or other.mask_value
            or other.values & reference.values
            or any(s.is_named for s in other.segments),
            f"{reference.path} {held}, but {other.path} holds the values {sorted(other.values)}.",
            "Say which value stands for which.",
            code="match",
            subject=other.file,
            option="match",
            example=f"prediction:{min(other.values, default=1)}={min(reference.values)}",
        )


def no_match(segments: Segments, source: str, task: Task) -> InputError:
    labels = [segment.label for segment in segments.segments] or ["1"]
    prefix = "" if source == REFERENCE else f"{source}:"
    listed = labels if len(labels) <= 20 else [*labels[:10], f"and {len(labels) - 10} more"]  # as of a scan
    return InputError(
        f"The labels in {segments.path} ({', '.join(listed)}) cannot be matched to "
        f"{', '.join(task.scored_names)}.",
        "Name their convention, or match each to a structure.",
        code="match",
        subject=segments.file,
        option="match",
        example=f"{prefix}{labels[0]}={task.scored_names[0]}",
    )


def _with_notes(labelling: Labelling, notes: Iterable[Note]) -> Labelling:
    if unmatched := [match for match in labelling.reading.matches if match.by is None]:
        cause = f"Left out, since nothing matches them: {', '.join(match.segment for match in unmatched)}."
        example = f"{unmatched[0].key}=STRUCTURE"
        notes = [Note(cause, "Match them to score them.", "match", option="match", example=example), *notes]
    return labelling.with_notes(notes)


def _reference_notes(reference: Labelling) -> Iterator[Note]:
    if marked_task(reference.segments.header):
        yield Note("This reference was written by MultiModalSeg.", "Check that it is not an earlier result.")
    if unscored := [name for name in reference.task.scored_names if name not in reference.formulas]:
        note = Note(f"Not scored, as the reference lacks or redefines them: {', '.join(unscored)}.")
        remedy = "If the patient has none of a structure, say so."
        yield (
            note
            if reference.convention
            else replace(note, remedy=remedy, option="absent", example=unscored[0])
        )


def _prediction_notes(prediction: Labelling, reference: Labelling, doubt: bool) -> Iterator[Note]:
    if unscored := [name for name in reference.formulas if name not in prediction.formulas]:
        yield Note(f"No score for {', '.join(unscored)}, which these labels do not hold or tell apart.")
    used, theirs, segments = prediction.convention, reference.convention, prediction.segments
    if (
        segments.filled
        and reference.segments.filled
        and offset_in(segments.grid, reference.segments.grid) is None
    ):
        yield Note("These labels lie on another grid, so each reference voxel took the nearest of them.")
    if doubt and used and theirs and not marked_task(segments.header) and theirs.covers(segments.values):
        cause = f"If these values are those of {theirs.title}, like the reference's, say so."
        if any(used.values.get(str(value)) != theirs.structure_of(value) for value in segments.values):
            yield Note(cause, option="convention", example=f"{prediction.reading.source}:{theirs.name}")
