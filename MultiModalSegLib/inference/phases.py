"""Any model over the phases of a scan. The scans and probabilities of finished phases are not kept."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from MultiModalSegLib.data.exam import Phases
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.segmenter import Segmentation
from MultiModalSegLib.inference.side_by_side import side_by_side
from MultiModalSegLib.measures.function import fullness, function_of, slice_volumes
from MultiModalSegLib.messages import Note
from MultiModalSegLib.progress import Reporter

Segment = Callable[[OpenExam, Reporter], Segmentation]


def segment_phases(
    opened: OpenExam, task: Task, segment: Segment, reporter: Reporter, are_small: bool = False
) -> Segmentation:
    """Run `segment` on each phase. The result is that of the phase which stands for all, with the rest.

    Phases that `are_small` work for the CPU are segmented a few at a time.
    """
    phases, grid = opened.exam.phases, opened.exam.grid
    if phases is None:
        return segment(opened, reporter)
    labels, maps, volumes, notes = LabelPhases(grid), LabelPhases(grid), [], []
    shown, most = None, (-1.0, 0.0)
    for result in _results(opened, phases, segment, reporter, are_small):
        labels.append(result.labels.voxels_zyx)
        if result.uncertainty:
            maps.append(result.uncertainty.voxels_zyx)
        volumes.append(slice_volumes(result.labels, result.structures))
        notes.append(result.notes)
        if fullness(volumes[-1], task) > most:
            shown, most = result, fullness(volumes[-1], task)
    assert shown is not None
    function = function_of(volumes, grid, task)
    return replace(
        shown,
        notes=(*_merged(notes), *function.notes),
        left_out=(),
        probabilities=None,
        phases=labels,
        uncertainty_phases=maps or None,
        function=function,
    )


class _Notices(Reporter):
    """Keeps each notice once, for the thread that owns the real reporter."""

    def __init__(self) -> None:
        self.notes: dict[Note, None] = {}

    def notice(self, note: Note) -> None:
        self.notes[note] = None


def _results(
    first: OpenExam, phases: Phases, segment: Segment, reporter: Reporter, are_small: bool
) -> Iterator[Segmentation]:
    """The first phase goes ahead alone, since the others reuse what is found in it."""
    notices, stage = _Notices(), f"Segmenting {len(phases)} phases"
    reporter.progress(stage, 0)
    yield segment(first, notices)
    each = side_by_side if are_small else map
    for done, result in enumerate(each(lambda one: segment(one, notices), _later_phases(first, phases)), 2):
        reporter.progress(stage, done / len(phases))
        yield result
    for note in notices.notes:
        reporter.notice(note)


def _later_phases(first: OpenExam, phases: Phases) -> Iterator[OpenExam]:
    """What the checks look for, such as a wrong orientation, is the same in all phases, so one is checked."""
    (name,) = first.exam.scans
    with closing(phases.read()) as scans:
        for scan in islice(scans, 1, None):
            yield OpenExam(replace(first.exam, scans={name: scan.upright()}, trusted=True), first_phase=first)


def _merged(notes: Sequence[Sequence[Note]]) -> Iterator[Note]:
    """Each matter once, with the phases that it arose in unless that is all of them."""
    matters: dict[object, dict[int, Note]] = defaultdict(dict)
    for number, own in enumerate(notes, 1):
        for note in own:
            matters[(note.code, note.subject) if note.is_warning else note].setdefault(number, note)
    for by_phase in matters.values():
        number, note = next(iter(by_phase.items()))
        others = f" and {len(by_phase) - 1} more" if len(by_phase) > 1 else ""
        yield note if len(by_phase) == len(notes) else note.prefixed(f"Phase {number}{others}: ")
