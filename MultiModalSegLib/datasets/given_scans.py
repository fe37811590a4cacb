"""One case from files or DICOM folders that the user has named input by input."""

from collections.abc import Mapping
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.channels import stated_order
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.formats import is_dicom


def case_of_scans(scans: Mapping[str, Path], task: Task, hints: Hints) -> Case:
    first = next(name for name in task.input_names if name in scans)
    series, notes = {}, []
    for name in task.input_names:
        if name in scans and (scans[name].is_dir() or is_dicom(scans[name])):
            from MultiModalSegLib.datasets.dicom_exams import series_given_as

            series[name], note = series_given_as(name, scans[name], task, hints)
            notes.append(note)
    path = scans[first].resolve()
    if first in series:  # a DICOM file's own name may hold the patient's
        folder = path if path.is_dir() else path.parent
        name = folder.name if parse_name(folder.name, task).case else folder.parent.name
    else:
        name = parse_name(scans[first].name, task).case or path.parent.name
    places = dict(scans) | {key: one.place for key, one in series.items()}
    order = stated_order(scans[first].parent, task, hints.order) if task.paired and not series else ()
    return Case(name, places, order=order, series=series, notes=tuple(notes))
