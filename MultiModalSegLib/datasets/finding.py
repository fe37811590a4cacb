"""Finding the cases in a folder, a table or a single file, and the task that they are for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.channels import ONE_PHASE, stated_order, unknown_order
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
    """The built-in task whose inputs the scans are named, tagged or stacked as.

    Scans that show no such sign go to the first task that takes a single scan.
    """
    tasks, source = builtin_tasks().values(), _source(source)
    fallback = next(task for task in tasks if not task.paired)
    return next((task for task in tasks if _shows_task(source, task, fallback)), fallback)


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


def _shows_task(source: Path, task: Task, fallback: Task) -> bool:
    telling = set(task.input_names) - set(fallback.input_names)
    if not telling:
        return False
    images = image_files(source) if source.is_dir() else [source] if ending_of(source.name) else []
    if _is_table(source):
        rows = table_rows(source, task)
        if any(row.keys() & telling for row in rows):
            return True
        images = [source.parent / row["Image"].replace("\\", "/") for row in rows if "Image" in row]
    if any(telling.intersection(_inputs_in(path, task, fallback)) for path in images):
        return True
    if not _holds_dicom(source):
        return False
    from MultiModalSegLib.datasets.dicom_exams import inputs_in_dicom

    return bool(telling & inputs_in_dicom(source, task))


def _inputs_in(path: Path, task: Task, fallback: Task) -> Sequence[str | None]:
    folder = parse_name(path.parent.name, task)
    if name := recognise_input(path.name, task) or (None if folder.case else folder.input):
        return [name]
    if order := stated_order(path.parent, task):
        return order
    may_be_stacked = (
        task.paired
        and parse_name(path.name, task).kind == "scan"
        and not recognise_input(path.name, fallback)
    )
    return task.input_names if may_be_stacked and 1 < volumes_in(path) == len(task.inputs) else ()


def _case_in_file(path: Path, task: Task, hints: Hints) -> Case:
    volumes, order = read_header(path).volumes, stated_order(path.parent, task, hints.order)
    if task.paired and volumes > 1:
        return case_of_scans(stacked_scans(path, task, order), task, hints)
    only = task.input_names[0] if len(task.inputs) == 1 else None
    if name := hints.modality or only:
        return case_of_scans({name: path}, task, hints)
    if volumes > 1:
        paired = next((one for one in builtin_tasks().values() if one.paired), task)
        raise unknown_order(f"{path} holds {volumes} volumes.", paired, ONE_PHASE)
    name = task.input_names[-1]
    raise InputError(f"{path} is a file.", "Say which input it is.", option="inputs", example=f"{name}=FILE")
