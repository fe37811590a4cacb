"""The labelled cases in a researcher's data sets, and the convention that each is labelled in."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.data.segments import Legend, Segment
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.accounts import file_names, not_used
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.frames import with_frames_as_cases
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.dataset_json import description_file
from MultiModalSegLib.io.formats import not_sought
from MultiModalSegLib.labels.assignment import drawn_structures, map_convention
from MultiModalSegLib.labels.conventions import UNSEEN, Convention, own_convention
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.training.data.memo import Memo, key_of
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.data.set_aside import names_for_testing, rows_for_testing

# A visit or a frame of the heartbeat; the last is BraTS 2023's -001.
_VISIT = re.compile(r"([_-]((s|ses-?|tp|visit|frame|phase)\d+|ed|es|sax?)|(?<=\d{5})-\d{3})+$")


@dataclass(frozen=True)
class DatasetOptions:
    """What the user says about the data sets, and what is remembered of their files."""

    convention: str | None = None
    modality: str | None = None
    memo: Memo = field(default_factory=Memo)

    def legend_of(self, case: Case) -> Legend:
        if not (path := case.labels):
            raise InputError(
                f"{case.name} needs one label file, such as {case.name}_seg.nii.gz.", code="labels"
            )

        def read() -> Legend:
            found = read_segments(path)
            return Legend(*(getattr(found, part.name) for part in fields(Legend)))

        key = key_of(filter(None, [path, description_file(path.parent)]), path)
        return self.memo.recall(Legend, key, read)


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    convention: Convention
    dataset: Path
    segment_values: dict[Segment, int] | None = None  # in the convention, for segments known by their names
    counted_as: str = ""  # the patient that a shared scan shows this one to be
    for_testing: bool = False  # its data set sets it aside

    @property
    def name(self) -> str:
        return self.case.name

    @property
    def patient(self) -> str:
        """The patient that a table states, or else the case's name less any visit's suffix."""
        name, stated = self.case.name.casefold(), self.case.patient.casefold()
        return self.counted_as or (stated if stated not in ("", name) else _VISIT.sub("", name))


def cases_of(source: Path, task: Task, modality: str | None, reporter: Reporter = SILENT) -> list[Case]:
    """Find the cases, and take masks for their labels if they have no others."""
    # A user's own channels are named in their order, whether or not a dataset.json says so.
    own = not is_builtin(task) and all(re.search(r"(^channel| )\d+$", n) for n in task.input_names)
    order, splits = task.input_names if own else (), rows_for_testing(source)
    cases = find_cases(source, task, modality, order=order, own_columns=splits, reporter=reporter)
    if source.is_dir() and not any(case.labels for case in cases):
        cases = _with_masks_as_labels(cases, source, task)
    cases = with_frames_as_cases(cases, lambda case: case.labels, reporter)
    unused = [path for case in cases for path in case.unused if not case.problem and path != case.labels]
    for note in not_used(file_names(unused, source if source.is_dir() else source.parent)):
        reporter.notice(note)
    return cases


def labelled_cases(
    dataset: Path, task: Task, options: DatasetOptions, problems: Problems, reporter: Reporter
) -> list[LabelledCase]:
    """Return the usable cases. One whose values do not tell its convention takes that of the others."""

    def read(case: Case) -> tuple[Case, Legend]:
        if case.problem:
            raise InputError.of(case.problem)
        legend = options.legend_of(case)
        missing = [name for name in task.input_names if name not in case.scans]
        complete = not missing or not task.paired or is_builtin(task)
        require(complete, f"{case.name} lacks {', '.join(missing)}.", "Add the scan, or take the case out.")
        known = set() if is_builtin(task) else {structure.value for structure in task.structures}
        if (not is_builtin(task) or not options.convention) and (
            unlisted := [s.label for s in legend.undeclared if s.values[0] not in known]
        ):
            cause = (
                f"{legend.path} holds the value {', '.join(unlisted)}, which its dataset.json does not list."
            )
            raise InputError(cause, "Mend the labels, or list it there.", code="labels", subject=legend.file)
        return case, legend

    everyone = cases_of(dataset, task, options.modality, reporter)
    testing = names_for_testing(dataset, everyone)
    usable = [case for case in everyone if case.labels or case.name not in testing]
    if unlabelled := len(everyone) - len(usable):
        reporter.notice(Note(f"{dataset}: {unlabelled} test case(s) have no labels, and are not used."))
    found = problems.try_each("Reading the labels of", read, usable, reporter)
    settled, cases = [], []
    for _, legend in found:
        with suppress(InputError):
            if legend.filled and drawn_structures(legend, task) is None:
                settled.append(map_convention(legend, task, options.convention))
    for case, legend in found:
        if (names := drawn_structures(legend, task)) is not None:
            values = {segment: task.values(name)[0] for segment, name in names.items()}
            convention = _for_file(own_convention(task), legend, values.values(), task)
            cases.append(LabelledCase(case, convention, dataset, values))
            continue
        with problems.collected():
            convention = map_convention(legend, task, options.convention, settled)
            cases.append(LabelledCase(case, _for_file(convention, legend, legend.values, task), dataset))
    if not problems:
        titles = " and ".join(dict.fromkeys(item.convention.title for item in cases))
        labelled = f"labelled as {titles}" if is_builtin(task) else "with its own labels"
        reporter.notice(Note(f"{dataset}: {len(cases)} cases, {labelled}."))
    return [replace(item, for_testing=item.name in testing) for item in cases]


def negative_cases(
    dataset: Path, task: Task, modality: str | None, problems: Problems, whole: bool = False
) -> list[LabelledCase]:
    """Scans that hold none of the structures. Unless `whole`, each stands alone and need not be aligned."""
    found = find_cases(dataset, task, modality)
    testing = names_for_testing(dataset, found)
    cases = [case for case in found if case.name not in testing]
    problems += [note for case in cases for note in case.problem]
    return [
        LabelledCase(replace(case, scans=scans, labels=None), own_convention(task), dataset)
        for case in cases
        for scans in ([case.scans] if whole and task.paired else [dict([one]) for one in case.scans.items()])
        if not case.problem
    ]


def _for_file(convention: Convention, legend: Legend, present: Collection[int], task: Task) -> Convention:
    """Add nnU-Net's ignore label. Leave out what a result of ours did not look for, unless it was drawn."""
    unseen = {str(s.values[0]): UNSEEN for s in legend.segments if s.name == UNSEEN}
    unlabelled = not_sought(legend.header)
    if unlabelled and task.undivided:  # or the whole would seem to cover what was not looked for
        unlabelled.add(task.undivided.structure.name)
    unlabelled -= {convention.values.get(str(value)) for value in present}
    values = {value: name for value, name in convention.values.items() if name not in unlabelled}
    return replace(convention, values=values | unseen)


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
