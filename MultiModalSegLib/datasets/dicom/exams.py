"""Cases from folders of DICOM files: one for each patient's study."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.series import Series, require_stack_over_time
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.accounts import not_used
from MultiModalSegLib.datasets.channels import SKIPPED
from MultiModalSegLib.datasets.content import Judge, judged
from MultiModalSegLib.datasets.dicom.series_choice import (
    chosen,
    claims_exam_for_other_task,
    input_of,
    inputs_of,
    is_of_other_anatomy,
    is_unrecognised,
    open_choice,
    volumes_among,
)
from MultiModalSegLib.datasets.folders import dicom_files
from MultiModalSegLib.io.archives import archive_of
from MultiModalSegLib.io.dicom.headers import damaged
from MultiModalSegLib.io.dicom.stacks import Index, index_of
from MultiModalSegLib.messages import Note, require


def inputs_in_dicom(source: Path, task: Task) -> set[str | None]:
    series = _index(source).series
    claimed = {one.acquisition.study for one in series if claims_exam_for_other_task(one, task)}
    free = [one for one in series if one.acquisition.study not in claimed]
    return {input_of(one, task) for one in free if not is_of_other_anatomy(one, task)}


def cases_in_dicom(
    source: Path, files: Sequence[Path], task: Task, hints: Hints, required: bool
) -> list[Case]:
    """Unless `required`, exams that hold nothing for the task are passed over as strays."""
    indexes = list(map(index_of, _parted_by_archive(files))) if source.is_dir() else [_index(source)]
    index = Index(
        tuple(one for own in indexes for one in own.series),
        tuple(one for own in indexes for one in own.damaged),
    )
    if required:
        _require_series(source, index)
    exams, cases = [exam for own in indexes for exam in _exams(own.series, task)], []
    for name, exam in zip(_names(source if source.is_dir() else source.parent, exams), exams, strict=True):
        if required or any(input_of(one, task) for one in exam):
            case = judged(name, partial(_case, name, exam, index, task, hints), task)
            cases.append(replace(case, unused=_files_of(exam)) if case.problem else case)
    intact = {path.parent for one in index.series for path in one.files}
    ruined = {path.parent: path for path in index.damaged if required and path.parent not in intact}
    for path in ruined.values():
        name = "_".join(path.parent.relative_to(source).parts) or path.parent.resolve().name
        cases.append(Case(name, {}, problem=damaged(path).notes, unused=(path,)))
    return cases


def series_given_as(
    name: str, source: Path, task: Task, hints: Hints, judge: Judge
) -> tuple[Series, list[Note]]:
    """The user's word counts where there is only one volume; among several, the tags decide."""
    index = checked_index(source)
    exams = _exams(index.series, task)
    require(
        len(exams) == 1,
        f"{source} holds {len(exams)} patients or studies.",
        "Give one series' folder, or give this folder without an option to treat each as a case.",
    )
    volumes = volumes_among(exams[0]) or exams[0]
    wish, recognised = hints.series.get(name), []
    if len(volumes) > 1 and not wish:
        recognised = [one for one, meaning in inputs_of(volumes, task, judge).items() if meaning == name]
    alone = len({one.acquisition.series_uid for one in volumes}) == 1
    series, note = chosen(name, task, recognised or (volumes if alone else []), wish, volumes)
    require_intact(series, index)
    return series, [note, *not_used([one.title for one in _others(exams[0], [series])])]


def _parted_by_archive(files: Sequence[Path]) -> list[list[Path]]:
    """An exam may span archives, but an archive that repeats slices is a case of its own."""
    by_archive: dict[Path | None, list[Path]] = {None: []}
    for path in files:
        by_archive.setdefault(archive_of(path), []).append(path)
    if len(by_archive) == 1:
        return [list(files)]
    parts: list[list[Path]] = [[]]
    seen: set[object] = set()
    for paths in by_archive.values():
        own = {
            (series.acquisition, one.position_lps_mm, one.timing)
            for stack in index_of(paths).series
            for series in stack.volumes
            for one in series.slices
        }
        if own & seen:
            parts.append(paths)
        else:
            parts[0] += paths
        seen |= own
    return parts


def checked_index(source: Path) -> Index:
    index = _index(source)
    _require_series(source, index)
    return index


def _index(source: Path) -> Index:
    """One file stands for its series."""
    if source.is_dir():
        return index_of(dicom_files(source))
    own = index_of([source])
    if len(own.series) != 1 or len(own.series[0].slices) > 1:
        return own
    index = index_of([source, *(path for path in dicom_files(source.parent, deep=False) if path != source)])
    holding = tuple(_part_holding(source, one) for one in index.series if source in one.files)
    return replace(index, series=holding or own.series)


def _part_holding(file: Path, stack: Series) -> Series:
    """Where each phase is a series, a file stands for its own phase."""
    if len({one.acquisition.series_uid for one in stack.volumes}) == 1:
        return stack
    return next(one for one in stack.volumes if file in one.files)


def _require_series(source: Path, index: Index) -> None:
    if index.damaged and not index.series:
        raise damaged(index.damaged[0])
    require(
        index.series, f"{source} holds no DICOM CT or MR slices.", "Give a series' folder or an image file."
    )


def require_intact(series: Series, index: Index) -> None:
    """A file that cannot be read may be one of the series' end slices, which no gap would reveal."""
    folders = {path.parent for path in series.files}
    for path in index.damaged:
        if path.parent in folders:
            raise damaged(path)


def _exams(series: Sequence[Series], task: Task) -> list[list[Series]]:
    """A task with several sequences takes one volume of each, so it chooses among phases as among series."""
    exams: dict[object, list[Series]] = defaultdict(list)
    for one in series:
        stays_whole = task.takes_phases or not volumes_among([one])
        exams[one.acquisition.study, one.acquisition.patient] += [one] if stays_whole else one.volumes
    return sorted(exams.values(), key=lambda exam: min(path.parts for one in exam for path in one.files))


def _names(root: Path, exams: Sequence[Sequence[Series]]) -> list[str]:
    """After the highest folder that holds no other exam. Never from tags, which name the patient."""
    folders = [{path.parent.relative_to(root) for one in exam for path in one.files} for exam in exams]
    users = Counter(above for own in folders for above in {a for one in own for a in (one, *one.parents)})
    names = []
    for own in folders:
        common = Path(os.path.commonpath(list(own)))
        highest = next((one for one in reversed((common, *common.parents)) if users[one] == 1), common)
        names.append("_".join(highest.parts) or root.resolve().name)
    return [
        name if names.count(name) == 1 else f"{name}_exam{names[: index + 1].count(name)}"
        for index, name in enumerate(names)
    ]


def _others(exam: Sequence[Series], taken: Collection[Series]) -> list[Series]:
    """The series that were not taken; of one that gave a single phase, its other phases."""
    parts = (one.phases if any(phase in taken for phase in one.phases) else [one] for one in exam)
    return [one for part in parts for one in part if one not in taken]


def _files_of(exam: Sequence[Series]) -> tuple[Path, ...]:
    return tuple(path for one in exam for path in one.files)


def _case(name: str, exam: Sequence[Series], index: Index, task: Task, hints: Hints, judge: Judge) -> Case:
    wishes = {key: wish for key, wish in hints.series.items() if wish.lower() != SKIPPED}
    volumes = volumes_among(exam) or exam
    choices = {key: chosen(key, task, (), wish, volumes) for key, wish in wishes.items()}
    free = [one for one in volumes if all(one is not taken for taken, _ in choices.values())]
    open_inputs = [
        key for key in task.input_names if key not in hints.series and hints.modality in (None, key)
    ]
    inputs = inputs_of(free, task, judge) if open_inputs and (task.paired or not wishes) else {}
    for key in open_inputs:
        if candidates := [one for one, meaning in inputs.items() if meaning == key]:
            choices[key] = chosen(key, task, candidates, None, volumes)
    if task.paired:
        strays = [one for one in free if is_unrecognised(one, task)]
        known = {key: one for key, (one, _) in choices.items()}
        found = judge.identified(strays, known, [key for key in open_inputs if key not in known])
        choices |= {key: chosen(key, task, [one], None, volumes) for key, one in found.items()}
    if not choices:
        if task.takes_phases and (cines := [one for one in exam if one.phases]):
            deepest = max(cines, key=lambda one: len(one.slices))
            require_stack_over_time(f"The {deepest}", len(deepest.slices))
        first = hints.modality or task.input_names[0]
        raise open_choice(f"No series in {volumes[0].place} suits the {task.name} task.", first, volumes)
    series = {key: choices[key][0] for key in task.input_names if key in choices}
    for one in series.values():
        require_intact(one, index)
    unused = _others(exam, list(series.values()))
    notes = (*(choices[key][1] for key in series), *not_used([one.title for one in unused]))
    scans = {key: one.place for key, one in series.items()}
    return Case(name, scans, series=series, notes=notes, unused=_files_of(unused))
