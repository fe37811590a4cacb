"""Finding the cases in a folder, a table or a single file, and the task that they are for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task, builtin_tasks
from MultiModalSegLib.datasets.channels import stated_order
from MultiModalSegLib.datasets.folders import dicom_files, image_files
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.layouts import cases_in_files, stacked_scans, volumes_in
from MultiModalSegLib.datasets.names import parse_name, recognise_input
from MultiModalSegLib.datasets.tables import cases_in_table, table_rows
from MultiModalSegLib.io.formats import ending_of, is_dicom
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.io.tables import TABLE_ENDINGS
from MultiModalSegLib.messages import InputError, require

_INDEX_FILES = ("dicomdir", "dataset.json")  # each stands for its folder


def guess_task(source: Path) -> Task:
    """Brain where any scan is named, tagged or stacked as brain sequences; otherwise heart."""
    brain, heart = builtin_tasks()["brain"], builtin_tasks()["heart"]
    source = _source(source)
    if _is_table(source):
        rows = table_rows(source, brain)
        if any(row.keys() & brain.input_names for row in rows):
            return brain
        images = [source.parent / row["Image"].replace("\\", "/") for row in rows if "Image" in row]
    else:
        images = image_files(source) if source.is_dir() else [source] * bool(ending_of(source.name))
    if any(_is_brain(path, brain, heart) for path in images):
        return brain
    if _holds_dicom(source):
        from MultiModalSegLib.datasets.dicom_exams import holds_brain_exam

        return brain if holds_brain_exam(source) else heart
    return heart


def find_cases(
    source: Path,
    task: Task,
    modality: str | None = None,
    *,
    order: Sequence[str] = (),
    series: Mapping[str, str] | None = None,
) -> list[Case]:
    """The cases below a folder, in a CSV or JSON table, or in a 4D or DICOM file. The rest are Hints."""
    source, hints = _source(source), Hints(modality, tuple(order), series or {})
    for name in filter(None, (modality, *hints.series)):
        require(
            name in task.input_names,
            f"The {task.name} task has no input {name!r}: {', '.join(task.input_names)}.",
        )
    if _is_table(source):
        return cases_in_table(source, task, hints)
    cases = cases_in_files(source, task, hints) if source.is_dir() else []
    if _holds_dicom(source):
        from MultiModalSegLib.datasets.dicom_exams import cases_in_dicom

        taken = {case.name.casefold() for case in cases}
        for case in cases_in_dicom(source, task, hints, required=not cases):
            cases.append(replace(case, name=f"{case.name}_dicom") if case.name.casefold() in taken else case)
    elif not source.is_dir():
        cases = [_case_in_file(source, task, hints)]
    if not cases:
        raise InputError(
            f"{source} holds no scans for the {task.name} task.",
            f"Name each file after its case and input, as in case1_{task.input_names[-1]}.nii.gz.",
        )
    return cases


def _source(path: Path) -> Path:
    require(path.exists(), f"{path} is not a folder or a file.", "Check the path.")
    return path.parent if path.name.lower() in _INDEX_FILES and path.is_file() else path


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_ENDINGS and path.is_file()


def _holds_dicom(source: Path) -> bool:
    return bool(dicom_files(source)) if source.is_dir() else is_dicom(source)


def _is_brain(path: Path, brain: Task, heart: Task) -> bool:
    if recognise_input(path.name, brain) or stated_order(path.parent, brain):
        return True
    folder = parse_name(path.parent.name, brain)
    if folder.input and not folder.case:
        return True
    if recognise_input(path.name, heart) or parse_name(path.name, brain).kind != "scan":
        return False
    return volumes_in(path) == len(brain.inputs)


def _case_in_file(path: Path, task: Task, hints: Hints) -> Case:
    volumes, order = read_header(path).volumes, stated_order(path.parent, task, hints.order)
    if task.paired and volumes > 1:
        return case_of_scans(stacked_scans(path, task, order), task, hints)
    only = task.input_names[0] if len(task.inputs) == 1 else None
    if name := hints.modality or only:
        return case_of_scans({name: path}, task, hints)
    if volumes > 1:
        raise InputError(
            f"{path} holds {volumes} volumes.",
            "If they are phases, save one in a file of its own; if they are brain sequences, name them "
            "with --order, as in --order flair,t1ce.",
        )
    raise InputError(f"{path} is a file.", "Say what it is, as in --flair or --ct.")
