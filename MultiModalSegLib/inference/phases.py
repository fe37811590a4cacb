"""Any model over the phases of a scan. Only one phase's scan and probabilities are held at a time."""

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
from MultiModalSegLib.measures.function import fullness, function_of, slice_volumes
from MultiModalSegLib.messages import Note
from MultiModalSegLib.progress import Reporter


def segment_phases(
    opened: OpenExam, task: Task, segment: Callable[[OpenExam, Reporter], Segmentation], reporter: Reporter
) -> Segmentation:
    """Run `segment` on each phase. The result is that of the phase which stands for all, with the rest."""
    phases, grid = opened.exam.phases, opened.exam.grid
    if phases is None:
        return segment(opened, reporter)
    labels, maps, volumes, notes = LabelPhases(grid), LabelPhases(grid), [], []
    shown, most = None, (-1.0, 0.0)
    for index, own in enumerate(_opened_phases(opened, phases)):
        share = reporter.part(index / len(phases), (index + 1) / len(phases))
        result = segment(own, _OfPhase(share, f"Segmenting phase {index + 1} of {len(phases)}"))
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
        phases=labels,
        uncertainty_phases=maps or None,
        function=function,
    )


class _OfPhase(Reporter):
    """Names the phase in place of its steps, which pass too fast to be read."""

    def __init__(self, whole: Reporter, stage: str) -> None:
        self._whole, self._stage = whole, stage

    def progress(self, stage: str, fraction: float) -> None:
        self._whole.progress(self._stage, fraction)

    def notice(self, note: Note) -> None:
        self._whole.notice(note)


def _opened_phases(first: OpenExam, phases: Phases) -> Iterator[OpenExam]:
    """What the checks look for, such as a wrong orientation, is the same in all phases, so one is checked."""
    yield first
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
