"""Finding the cases in a folder, a table or a single file, and the task that they are for."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.accounts import ELSEWHERE, file_names, not_used, plain_name
from MultiModalSegLib.datasets.bids import without_side_folders
from MultiModalSegLib.datasets.channels import ONE_PHASE, stacked_scans, stated_order, unknown_order
from MultiModalSegLib.datasets.content import settle_case
from MultiModalSegLib.datasets.folders import Listing, dicom_files, image_files, listing_of
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.label_folders import other_labels, scans_among_masks
from MultiModalSegLib.datasets.label_owners import with_other_labels
from MultiModalSegLib.datasets.layouts import cases_in_files, volumes_in
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.datasets.names import input_in_data_set, is_for_no_input, parse_name, recognise_input
from MultiModalSegLib.datasets.tables import cases_in_table, cell_path, table_rows
from MultiModalSegLib.io.archives import through_archives
from MultiModalSegLib.io.formats import ending_of, is_dicom, stem_of
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.io.results import is_result
from MultiModalSegLib.io.side_files import is_side_file
from MultiModalSegLib.io.tables import TABLE_ENDINGS
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.progress import SILENT, Reporter

_INDEX_FILES = ("dicomdir", "dataset.json")  # each stands for its folder
_OTHER_FORMATS = re.compile(r"(?i)(.+)\.(mgz|mgh|img|mnc|par|mif|gipl)(\.gz)?")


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
    settle: bool = True,
    own_columns: Collection[str] = (),
    reporter: Reporter = SILENT,
) -> list[Case]:
    """Find the cases below a folder, in a ZIP archive, in a CSV or JSON table, or in a 4D or DICOM file.

    `modality`, `order`, `series` and `own_columns` are as in Hints. Without `settle`, no voxels are read, and
    a case that is in doubt must go through `settle_case` before it is used. What belongs to no case is told
    to `reporter`, or goes into the notes of a single case.
    """
    source, hints = _source(source), Hints(modality, tuple(order), series or {}, tuple(own_columns))
    for name in filter(None, (modality, *hints.series)):
        require(
            name in task.input_names,
            f"The {task.name} task has no input {name!r}: {', '.join(task.input_names)}.",
        )
    if _is_table(source):
        cases, unused = cases_in_table(source, task, hints)
    elif source.is_dir():
        cases, unused = _cases_in_folder(source, task, hints)
    else:
        cases, unused = _cases_in_file(source, task, hints), []
    cases, notes = _with_plain_names(cases), not_used(unused, ELSEWHERE)
    if not cases:
        raise InputError(
            " ".join([f"{source} holds no scans for the {task.name} task.", *map(str, notes)]),
            f"Name each file after its case and input, as in case1_{task.input_names[-1]}.nii.gz.",
        )
    if len(cases) == 1:
        cases = [replace(cases[0], notes=(*cases[0].notes, *notes))]
    elif notes:
        reporter.notice(notes[0])
    return list(map(settle_case, cases)) if settle else cases


def _cases_in_folder(folder: Path, task: Task, hints: Hints) -> tuple[list[Case], list[str]]:
    """The cases, and the names of all else that lies there."""
    listing, registered = _without_side_files(listing_of(folder), task)
    files = without_side_folders(listing.files, folder)
    mask_folders, dicom_labels = other_labels(files)
    scans = {path for home in mask_folders for path in scans_among_masks(home)}
    masks = {path for path in files if path.parent in mask_folders and ending_of(path.name)} - scans
    images = [path for path in files if ending_of(path.name) and path not in masks]
    cases = cases_in_files(folder, images, task, hints)
    if dicom := list(filter(is_dicom, files)):
        from MultiModalSegLib.datasets.dicom.exams import cases_in_dicom

        taken = {case.name.casefold() for case in cases}
        for case in cases_in_dicom(folder, dicom, task, hints, required=not cases):
            cases.append(replace(case, name=f"{case.name}_dicom") if case.name.casefold() in taken else case)
    if others := [path for path in files if _OTHER_FORMATS.fullmatch(path.name)]:
        cases = [_stopped_by_other_formats(case, others, task) for case in cases]
    cases = with_other_labels(cases, [*mask_folders, *dicom_labels])
    accounted = {path for case in cases for path in (*case.files, *case.unused)}
    accounted |= {path for path in masks if path.parent in accounted}
    unused = file_names(_left_over(listing, accounted), folder)
    unused += [f"{file_names([path], folder)[0]}, whose files lie elsewhere too" for path in listing.repeated]
    if registered:
        unused.append(f"{len(registered)} scans that were saved as registered, such as {registered[0].name}")
    for path, error in listing.closed.items():
        if any(file.parent == path.parent for file in accounted):
            unused.append(f"{file_names([path], folder)[0]} ({error.notes[0].cause.removesuffix('.')})")
        else:  # it may be a case of the cohort
            cases.append(Case("_".join(path.relative_to(folder).parts) or path.name, {}, problem=error.notes))
    return cases, unused


def _without_side_files(listing: Listing, task: Task) -> tuple[Listing, list[Path]]:
    """Registered scans that `segment` saved are cases only where there are no other scans.

    Returns those that are left out too.
    """

    def is_scan(path: Path) -> bool:
        is_named_so = ending_of(path.name) and parse_name(path.name, task).kind == "scan"
        return not is_result(path) if is_named_so else is_dicom(path)

    side = set(filter(is_side_file, listing.files))
    rest = [path for path in listing.files if path not in side]
    registered = sorted(path for path in side if ending_of(path.name))
    if registered and not any(map(is_scan, rest)):
        return replace(listing, files=sorted([*rest, *registered], key=lambda path: path.parts)), []
    return replace(listing, files=rest), registered


def _stopped_by_other_formats(case: Case, files: Sequence[Path], task: Task) -> Case:
    """A case must not go on without an input that lies beside the others in a format that is not read."""
    folders = {path.parent for path in case.scans.values()}
    for path in files:
        parsed = parse_name(_OTHER_FORMATS.sub(r"\1", path.name), task)
        is_own = path.parent in folders and (not parsed.case or case_key(parsed.case) == case_key(case.name))
        if task.paired and is_own and parsed.kind == "scan" and parsed.input not in (None, *case.scans):
            cause = f"{path} is named as {parsed.input}, but is not in a format that can be read."
            error = InputError(
                cause, "Convert it to NIfTI, or move it away.", code="format", subject=str(path)
            )
            return replace(case, problem=error.notes, settle=None)
    return case


def _left_over(listing: Listing, accounted: set[Path]) -> list[Path]:
    """Results, indexes, and the voxels or sidecar that go with a scan's file are not worth naming."""
    used = {path.absolute() for path in accounted}  # a folder of labels is found by its absolute path
    stems = {(path.parent, stem_of(path.name)) for path in used if ending_of(path.name)}

    def is_worth_naming(path: Path) -> bool:
        if ending_of(path.name):
            return not is_result(path)
        stem = re.sub(r"(?i)\.(json|z?raw|raw\.gz)$", "", path.name)
        return path.name.lower() not in _INDEX_FILES and (path.absolute().parent, stem) not in stems

    return [path for path in listing.files if path.absolute() not in used and is_worth_naming(path)]


def _with_plain_names(cases: list[Case]) -> list[Case]:
    """A name is numbered where the plain one would be another case's too."""
    uses = Counter(plain_name(case.name).casefold() for case in cases)
    return [
        replace(case, name=plain if uses[plain.casefold()] == 1 else f"{plain}_{number}")
        if (plain := plain_name(case.name)) != case.name
        else case
        for number, case in enumerate(cases, 1)
    ]


def _source(path: Path) -> Path:
    path = through_archives(path)
    require(path.exists(), f"{path} is not a folder or a file.", "Check the path.")
    return path.parent if path.name.lower() in _INDEX_FILES and path.is_file() else path


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_ENDINGS and path.is_file()


def holds_dicom(source: Path) -> bool:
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
        images = [cell_path(row["Image"], source) for row in rows if "Image" in row]
    if any(telling.intersection(_inputs_in(path, task, fallback)) for path in images):
        return True
    if not holds_dicom(source):
        return False
    from MultiModalSegLib.datasets.dicom.exams import inputs_in_dicom

    return bool(telling & inputs_in_dicom(source, task))


def _inputs_in(path: Path, task: Task, fallback: Task) -> Sequence[str | None]:
    folder = parse_name(path.parent.name, task)
    if input_in_data_set(path.name, fallback) or is_for_no_input(path.name):
        return ()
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


def _cases_in_file(path: Path, task: Task, hints: Hints) -> list[Case]:
    if is_dicom(path):
        from MultiModalSegLib.datasets.dicom.exams import cases_in_dicom

        return cases_in_dicom(path, [path], task, hints, required=True)
    volumes, order = read_header(path).volumes, stated_order(path.parent, task, hints.order)
    if task.paired and volumes > 1:
        return [case_of_scans(stacked_scans(path, task, order), task, hints)]
    only = task.input_names[0] if len(task.inputs) == 1 else None
    if name := hints.modality or only or input_in_data_set(path.name, task):
        return [case_of_scans({name: path}, task, hints)]
    paired = next((one for one in builtin_tasks().values() if one.paired), task)
    if 1 < volumes <= len(paired.inputs):
        raise unknown_order(f"{path} holds {volumes} volumes.", paired, ONE_PHASE)
    name = task.input_names[-1]
    raise InputError(f"{path} is a file.", "Say which input it is.", option="inputs", example=f"{name}=FILE")
