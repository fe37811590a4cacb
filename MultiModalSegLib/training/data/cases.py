"""The labelled cases in a researcher's data sets, and the convention that each is labelled in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.data.segments import Segment
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.labels.conventions import PLAIN, Convention, identify, named_convention, own_convention
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.data.examples import IGNORED
from MultiModalSegLib.training.data.label_facts import LabelFacts, label_facts
from MultiModalSegLib.training.data.memo import Memo

T = TypeVar("T")
_VISIT = re.compile(r"([_-](s|ses-?|tp|visit)\d+|(?<=\d{5})-\d{3})$")  # the last is BraTS 2023's -001


@dataclass(frozen=True)
class DatasetOptions:
    """What the user says about the data sets, and what is remembered of their files."""

    convention: str | None = None
    modality: str | None = None
    memo: Memo = field(default_factory=Memo)


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    convention: Convention
    dataset: Path
    segment_values: dict[Segment, int] | None = None  # in the convention, for segments known by their names
    counted_as: str = ""  # the patient that a shared scan shows this one to be

    @property
    def patient(self) -> str:
        """As a table gives it beside the case's name, or else that name, less any visit's suffix."""
        name, stated = self.case.name.casefold(), self.case.patient.casefold()
        return self.counted_as or (stated if stated not in ("", name) else _VISIT.sub("", name))


def cases_of(source: Path, task: Task, modality: str | None) -> list[Case]:
    """Without the test scans that a download keeps beside those for training."""
    # A user's own channels are named in their order, whether or not a dataset.json says so.
    own = not is_builtin(task) and all(re.search(r"(^channel| )\d+$", n) for n in task.input_names)
    cases = find_cases(source, task, modality, order=task.input_names if own else ())
    if source.is_dir() and not any(case.labels for case in cases):
        cases = _with_masks_as_labels(cases, source, task)
    return [case for case in cases if case.labels or not _is_test_case(case)]


def labelled_cases(
    dataset: Path, task: Task, reading: DatasetOptions, reporter: Reporter
) -> tuple[list[LabelledCase], list[str]]:
    """The cases, and the problems of those that are left out.

    One convention holds for a whole data set, since a single case may lack the values that tell.
    """
    found, problems = [], []
    for case in cases_of(dataset, task, reading.modality):
        reporter.stop_if_requested()
        try:
            found.append((case, _facts_of(case, task, reading.memo)))
        except InputError as error:
            problems.append(str(error))
    numbered = {c.labels: facts for c, facts in found if c.labels and facts.structures_in(task) is None}
    convention = own_convention(task)
    try:
        if numbered:
            convention = _convention(dataset, numbered, task, reading.convention)
    except InputError as error:
        problems.append(str(error))
    cases = []
    for case, facts in found:
        if (names := facts.structures_in(task)) is None:
            cases.append(LabelledCase(case, convention, dataset))
        else:
            values = {segment: task.values(name)[0] for segment, name in names.items()}
            cases.append(LabelledCase(case, own_convention(task), dataset, values))
    if not problems:
        labelled = f"labelled as {convention.title}" if is_builtin(task) else "with its own labels"
        reporter.notice(Note(f"{dataset}: {len(cases)} cases, {labelled}."))
    return cases, problems


def negative_cases(dataset: Path, task: Task, modality: str | None) -> tuple[list[LabelledCase], list[str]]:
    """Scans that hold none of the structures. Each stands alone, so a case's scans need not be aligned."""
    cases = find_cases(dataset, task, modality)
    singles = [
        LabelledCase(replace(case, scans={name: path}, labels=None), own_convention(task), dataset)
        for case in cases
        for name, path in case.scans.items()
        if not case.problem
    ]
    return singles, [str(note) for case in cases for note in case.problem]


def try_each(steps: Sequence[tuple[str, Callable[[], T]]], reporter: Reporter) -> tuple[list[T], list[str]]:
    """Each step is a stage to show and its work. Returns the results, and the problems of those that fail."""
    results, problems = [], []
    for index, (stage, work) in enumerate(steps):
        reporter.progress(stage, index / len(steps))
        reporter.stop_if_requested()
        try:
            results.append(work())
        except InputError as error:
            problems.append(str(error))
    return results, problems


def raise_all(problems: Sequence[str]) -> None:
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))


def _is_test_case(case: Case) -> bool:
    return any(re.fullmatch(r"imagesTs|(ct|mr)_test", path.parent.name) for path in case.scans.values())


def _with_masks_as_labels(cases: list[Case], source: Path, task: Task) -> list[Case]:
    masks = {
        (path.parent, parsed.case.casefold()): path
        for path in image_files(source)
        if (parsed := parse_name(path.name, task)).kind == "mask" and not parsed.input
    }

    def mask_of(case: Case) -> Path | None:
        homes = [path.parent for path in case.scans.values()]
        return next(
            filter(None, (masks.get((h, n)) for h in homes for n in (case.name.casefold(), ""))), None
        )

    return [replace(case, labels=mask_of(case)) for case in cases]


def _facts_of(case: Case, task: Task, memo: Memo) -> LabelFacts:
    if case.problem:
        raise InputError.of(case.problem)
    if case.labels is None:
        raise InputError(f"{case.name} needs one label file, such as {case.name}_seg.nii.gz.")
    missing = [name for name in task.input_names if name not in case.scans]
    require(
        not missing or not task.paired or is_builtin(task),
        f"{case.name} lacks {', '.join(missing)}.",
        "Add the scan, or take the case out.",
    )
    facts = label_facts(case.labels, memo)
    if facts.from_slicer and facts.structures_in(task) is None:
        require(
            not any(segment.is_named or segment.layer for segment in facts.segments),
            f"The segments in {case.labels} ({', '.join(s.label for s in facts.segments)}) are not all "
            f"among {', '.join(s.title for s in task.structures)}.",
            "Rename or remove the others.",
        )
    return facts


def _convention(dataset: Path, labels: dict[Path, LabelFacts], task: Task, named: str | None) -> Convention:
    ignored = {s.values[0] for facts in labels.values() for s in facts.segments if s.name == IGNORED}
    values = {value for facts in labels.values() for value in facts.values} - ignored
    path, facts = next(iter(labels.items()))
    named = None if named == PLAIN else named
    convention = named_convention(named) if named else identify(path, values, facts.header, task)
    if convention is None or convention.task != task.name or not convention.covers(values):
        raise InputError(
            f"The label values in {dataset} ({', '.join(map(str, sorted(values)))}) fit "
            f"{'not that' if named else 'no'} convention of the task {task.title}.",
            "Check the data set, the recipe and --convention.",
        )
    return replace(convention, values=convention.values | {str(value): IGNORED for value in ignored})
