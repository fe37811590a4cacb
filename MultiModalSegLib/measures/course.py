"""A patient's exams in order of time, with what changed from one to another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, pairwise
from typing import Any

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.measures.change import Change, Threshold, changes_between
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.measures.sheet import sheet_rows
from MultiModalSegLib.measures.timepoint import Timepoint, carried, mean_at
from MultiModalSegLib.messages import Note
from MultiModalSegLib.spatial.movement import Movement

_LEAST_SEEN = 0.97
_UNLIKE_SLICES = 2.0
_CURVE_COLOURS = ((0, 158, 115), (204, 80, 110), (230, 159, 0), (0, 114, 178))


@dataclass(frozen=True)
class FollowedExam:
    number: int  # from 1, in order of time
    position: int  # from 1, among the exams as they were given
    case: str
    day: int | None  # since the first exam; None if the dates are not known
    inputs: dict[str, str]  # by input name, the files or DICOM series that were used
    grid_input: str  # the input in whose space the labels and figures lie
    slice_mm: float
    provenance: Provenance
    measures: tuple[Measure, ...]
    movement: Movement  # from the first exam to this one
    moved: dict[str, Movement]  # by input, the scans that were registered to `grid_input`
    notes: tuple[Note, ...]
    changes: tuple[Change, ...] = ()  # since the first exam
    step: tuple[Change, ...] = ()  # since the exam before
    thresholds: tuple[Threshold, ...] = ()

    @property
    def title(self) -> str:
        return f"Exam {self.number}" if self.day is None else f"Exam {self.number}, day {self.day}"


@dataclass(frozen=True)
class Course:
    task: str
    exams: tuple[FollowedExam, ...]
    notes: tuple[Note, ...]  # about the comparison; each exam has its own

    @property
    def changes(self) -> tuple[Change, ...]:
        """From the first exam to the last."""
        return self.exams[-1].changes

    @property
    def spans(self) -> dict[int, tuple[Change, ...]]:
        """The last exam against the first and against the one before, by their numbers."""
        return {1: self.changes, len(self.exams) - 1: self.exams[-1].step}

    @property
    def time_axis(self) -> tuple[str, tuple[float, ...]]:
        """Its title and each exam's place: the day, or the number if the dates are not known."""
        times = tuple(float(exam.number if exam.day is None else exam.day) for exam in self.exams)
        return "Exam" if self.exams[0].day is None else "Days since the first exam", times

    def caveats(self, task: Task) -> list[str]:
        """What a reader must know of the task's default model, if that had a hand in the labels."""
        declared = declaration_of(task)
        is_default = any(declared.model in exam.provenance.models for exam in self.exams)
        return (
            [declared.measures.follow_up_caveat] if is_default and declared.measures.follow_up_caveat else []
        )

    @property
    def all_notes(self) -> list[Note]:
        """What all exams share is said once."""
        shared = [note for note in self.exams[0].notes if all(note in exam.notes for exam in self.exams)]
        own = [
            n.prefixed(f"Exam {exam.number}: ") for exam in self.exams for n in exam.notes if n not in shared
        ]
        return [*self.notes, *shared, *own]

    def volume_curves(self, task: Task) -> dict[str, tuple[tuple[int, int, int], tuple[float, ...]]]:
        """By title, the colour and the ml in each exam of the structures that have lesions."""
        curves = {}
        for name, colour in zip(declaration_of(task).lesion_wise, cycle(_CURVE_COLOURS)):
            rows = [
                row
                for exam in self.exams
                for row in exam.measures
                if (row.structure, row.lesion) == (name, None)
            ]
            if len(rows) == len(self.exams):
                curves[rows[0].title] = colour, tuple(row.volume_ml for row in rows)
        return curves

    @property
    def rows(self) -> list[dict[str, Any]]:
        return _rows(self.exams[0], self.exams[-1], self.changes)

    @property
    def step_rows(self) -> list[dict[str, Any]]:
        return [row for earlier, later in pairwise(self.exams) for row in _rows(earlier, later, later.step)]

    @property
    def threshold_rows(self) -> list[dict[str, Any]]:
        return [{"exam": exam.number, **vars(one)} for exam in self.exams for one in exam.thresholds]

    @property
    def sheet(self) -> list[dict[str, Any]]:
        """Each exam's measures, as in the spreadsheet of `measure`."""
        exams = {str(exam.number): exam for exam in self.exams}
        rows = sheet_rows({key: (exam.measures, exam.notes) for key, exam in exams.items()}, ())
        return [{"exam": (key := row.pop("case")), "day": exams[key].day, **row} for row in rows]


def _rows(earlier: FollowedExam, later: FollowedExam, changes: Sequence[Change]) -> list[dict[str, Any]]:
    days = None if earlier.day is None or later.day is None else later.day - earlier.day
    exams = {"earlier_exam": earlier.number, "later_exam": later.number, "days": days}
    return [change.as_row() | exams for change in changes]


def course_of(exams: Sequence[FollowedExam], points: Sequence[Timepoint], notes: Sequence[Note]) -> Course:
    judge = declaration_of(points[0].masks.task).function("thresholds")
    compared, notes = [exams[0]], [*notes, *_unlike_exams(exams)]
    for index, exam in enumerate(exams[1:], 1):
        changes = changes_between(points[0], points[index])
        step = changes_between(points[index - 1], points[index]) if index > 1 else changes
        so_far = [*(one.changes for one in compared[1:]), changes]
        thresholds = tuple(judge(so_far, step)) if judge else ()
        compared.append(replace(exam, changes=changes, step=step, thresholds=thresholds))
        for other in {0, index - 1}:
            notes += [*_unseen(exams, points, other, index), *_unseen(exams, points, index, other)]
    return Course(points[0].masks.task.name, tuple(compared), tuple(notes))


def _unlike_exams(exams: Sequence[FollowedExam]) -> Iterator[Note]:
    thinnest, thickest = (pick(exam.slice_mm for exam in exams) for pick in (min, max))
    if thickest >= _UNLIKE_SLICES * thinnest:
        yield Note(
            f"The exams' slices lie from {thinnest:.1f} to {thickest:.1f} mm apart, which alone can change "
            "the figures.",
            code="unlike-slices",
            level="warning",
        )
    if len({exam.provenance if exam.provenance.state == "automatic" else None for exam in exams}) > 1:
        yield Note(
            "The exams' labels were not all made in the same way, so part of the change may lie in that.",
            "Check each exam's labels.",
            "unlike-labels",
            level="warning",
        )


def _unseen(
    exams: Sequence[FollowedExam], points: Sequence[Timepoint], own: int, other: int
) -> Iterator[Note]:
    """Warn of the largest structure of one exam that reaches beyond what the other shows."""
    point = points[own]
    for row in sorted((row for row in point.measures if row.lesions), key=lambda row: -row.volume_ml):
        mask = point.masks.mask(row.structure)
        places = carried(mask.grid.to_lps_mm(np.argwhere(mask.voxels_zyx)), point.into(points[other]))
        if (share := mean_at(points[other].seen, places)) < _LEAST_SEEN:
            yield Note(
                f"{1 - share:.0%} of the {row.title.lower()} of exam {exams[own].number} lies beyond what "
                f"exam {exams[other].number} shows, so that much of the change is not known.",
                code="unseen",
                subject=row.structure,
                level="warning",
            )
            return
