"""One case from files or DICOM folders that the user has named input by input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.accounts import not_used, plain_name
from MultiModalSegLib.datasets.channels import stated_order
from MultiModalSegLib.datasets.content import Judge, judged
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.archives import through_archives
from MultiModalSegLib.io.formats import is_dicom
from MultiModalSegLib.messages import InputError


def case_of_scans(scans: Mapping[str, Path], task: Task, hints: Hints, strays: Sequence[Path] = ()) -> Case:
    """Make a case, which may not be settled yet.

    `strays` were listed with the scans, but as no input.
    """
    scans = {name: through_archives(path) for name, path in scans.items()}
    case = judged("", partial(_case, scans, strays, task, hints), task)
    if case.problem and not case.settle:
        raise InputError.of(case.problem)
    first = next(scans[name] for name in task.input_names if name in scans)
    return replace(case, name=plain_name(_name(first, task)))


def _case(scans: dict[str, Path], strays: Sequence[Path], task: Task, hints: Hints, judge: Judge) -> Case:
    missing = [name for name in task.input_names if name not in scans and name not in hints.series]
    scans = scans | judge.identified(strays, scans, missing)
    first = next(name for name in task.input_names if name in scans)
    series, notes = {}, []
    for name in task.input_names:
        if name in scans and (scans[name].is_dir() or is_dicom(scans[name])):
            from MultiModalSegLib.datasets.dicom.exams import series_given_as

            series[name], said = series_given_as(name, scans[name], task, hints, judge)
            notes += said
    places = dict(scans) | {key: one.place for key, one in series.items()}
    order = stated_order(scans[first].parent, task, hints.order) if task.paired and not series else ()
    unused = [path.name for path in strays if path not in scans.values()]
    return Case("", places, order=order, series=series, notes=(*notes, *not_used(unused)))


def _name(path: Path, task: Task) -> str:
    if path.is_dir() or is_dicom(path):  # a DICOM file's own name may hold the patient's
        folder = path.resolve() if path.is_dir() else path.resolve().parent
        return folder.name if parse_name(folder.name, task).case else folder.parent.name
    return parse_name(path.name, task).case or path.resolve().parent.name
