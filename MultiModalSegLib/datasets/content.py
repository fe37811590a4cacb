"""Settling from the voxels what names and tags leave in doubt. The task supplies the judgements."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from MultiModalSegLib.data.case import Case, Source
from MultiModalSegLib.data.declaration import declarations_with, input_function
from MultiModalSegLib.data.series import FEWEST_SLICES, Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.accounts import ELSEWHERE
from MultiModalSegLib.datasets.channels import SKIPPED
from MultiModalSegLib.datasets.reading import has_few_values, read_scans, same_voxels
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.messages import InputError, Note, printable

S = TypeVar("S", bound=Source)
UNRECOGNISED = "unrecognised-scan"
_BY_CONTENT = "by-content"
_SURE_LOG_ODDS = 2.0
_CLEAR_GAP = 2.0  # between the log odds of two scans of one exam, on either side of 0


def contrast_pair(task: Task) -> tuple[str, ...]:
    """The two inputs that differ only by contrast agent, the plain one first; empty if there are none."""
    pairs = (declared.contrast_pair for declared in declarations_with(task.input_names))
    return next((pair for pair in pairs if pair and set(pair) <= set(task.input_names)), ())


@dataclass
class Judge:
    """Answers the doubts about one case. Unless it `reads`, it goes by the hints and records the doubt."""

    task: Task
    reads: bool
    was_asked: bool = False
    notes: tuple[Note, ...] = ()

    def enhanced(self, hints: Mapping[S, bool]) -> dict[S, bool]:
        """Tell which of an exam's scans show contrast agent. Where the voxels are unclear, `hints` stand."""
        self.was_asked = True
        verdicts, scores = dict(hints), {}
        if not self.reads or not (score_of := input_function(self.task, "contrast_score")):
            return verdicts
        for source in hints:
            with suppress(InputError):  # it is refused for that cause if it is chosen
                scores[source] = score_of(self._read(source))
        for source, score in scores.items():
            unlike = min(scores.values()) if score > 0 else max(scores.values())
            stands_out = abs(score - unlike) >= _CLEAR_GAP and score * unlike < 0
            if (abs(score) >= _SURE_LOG_ODDS or stands_out) and hints[source] != (score > 0):
                verdicts[source] = score > 0
                shown = "show" if score > 0 else "show no"
                self._say(f"The voxels of {title_of(source)} {shown} contrast agent.")
        return verdicts

    def identified(self, strays: Sequence[S], scans: Mapping[str, S], missing: Sequence[str]) -> dict[str, S]:
        """Find the missing inputs among unrecognised scans. A scan that leaves a doubt stops the case."""
        strays = list(filter(_may_be_a_scan, strays)) if missing else []
        self.was_asked = self.was_asked or bool(strays)
        if not strays or not self.reads:
            return {}
        identify = input_function(self.task, "identify_scan")
        others = {name: self._read(source) for name, source in scans.items()}
        found: dict[str, S] = {}
        for stray in strays:
            try:
                volume = self._read(stray)
            except InputError as error:
                raise _in_doubt(stray, missing, f" {error.notes[0].cause}") from error
            voxels = volume.voxels_zyx
            if has_few_values(voxels) or any(same_voxels(voxels, one.voxels_zyx) for one in others.values()):
                continue
            name = identify(volume, others) if identify else None
            if name is None or name in found:
                raise _in_doubt(stray, missing)
            if name in missing:
                found[name] = stray
                self._say(f"{title_of(stray)} was taken as {name}, going by its content.")
        return found

    def _read(self, source: Source) -> Volume:
        name = self.task.input_names[0]
        case = Case("", {}, series={name: source}) if isinstance(source, Series) else Case("", {name: source})
        return read_scans(case, self.task, [name])[name].volume.upright()

    def _say(self, cause: str) -> None:
        self.notes += (Note(cause, code=_BY_CONTENT),)


def judged(name: str, build: Callable[[Judge], Case], task: Task) -> Case:
    """Build a case from names and tags. If they leave a doubt, `settle_case` builds it from the voxels."""
    judge = Judge(task, reads=False)
    case = _built(name, build, judge)
    if not judge.was_asked:
        return case
    return replace(case, settle=partial(_built, name, build, Judge(task, reads=True)))


def settle_case(case: Case) -> Case:
    """Read the scans that are in doubt, and give the case with the right scan for each input."""
    if case.settle is None:
        return case
    found = case.settle()
    if case.trusted and not case.problem and any(note.code == UNRECOGNISED for note in found.problem):
        return replace(case, settle=None)
    chosen = replace(case, scans=found.scans, series=found.series, unused=found.unused, settle=None)
    notes = (*found.notes, *(note for note in case.notes if note.code == ELSEWHERE))
    labels, masks = case.labels or found.labels, found.masks
    return replace(chosen, labels=labels, masks=masks, order=found.order, problem=found.problem, notes=notes)


def title_of(source: Source) -> str:
    return source.title if isinstance(source, Series) else printable(source.name)


def _built(name: str, build: Callable[[Judge], Case], judge: Judge) -> Case:
    try:
        case = build(judge)
    except InputError as error:
        return Case(name, {}, problem=error.notes)
    return replace(case, notes=(*judge.notes, *case.notes))


def _may_be_a_scan(source: Source) -> bool:
    """A file that cannot be read may be one; a single slice or a time series is not."""
    if not isinstance(source, Series):
        with suppress(InputError):
            header = read_header(source)
            return header.volumes == 1 and bool(header.grid and min(header.grid.shape_zyx) >= FEWEST_SLICES)
    return True


def _in_doubt(stray: Source, missing: Sequence[str], why: str = "") -> InputError:
    subject = printable(str(stray))
    remedy = "Name it after its input, or move it away. Or go on without what is missing."
    fields = {"option": "force"}
    if isinstance(stray, Series):
        remedy = f"Choose it for its input, or choose {SKIPPED} for each that is missing."
        fields = {"option": "series", "example": f"{missing[-1]}={stray.key}"}
    cause = f"There is no {' or '.join(missing)}, and it is not sure what {subject} is.{printable(why)}"
    return InputError(cause, remedy, code=UNRECOGNISED, subject=subject, **fields)
