"""Add a case with corrected labels to a data set."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.messages import require
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, as_path, require_plain_name, whole_or_nothing
from MultiModalSegLib.training.data.cases import DatasetOptions, cases_of, labelled_cases
from MultiModalSegLib.training.data.discovery import discover_task
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.data.reading import read_labelled_exam

_SINGLE_FILES = (".seg.nrrd", ".nii.gz", ".nii", ".nrrd", ".mha")


def add_case(
    dataset: PathLike,
    name: str,
    scans: Mapping[str, PathLike],
    labels: PathLike,
    *,
    convention: str | None = None,
    reporter: Reporter = SILENT,
) -> Path:
    """Copy the case into a folder of its own in `dataset`, which may be new, and return that folder.

    `scans` maps each input's name to a file, as in `add_case("livers", "p7", {"ct": "a.nii"}, "a.seg.nrrd")`.
    Nothing is replaced, and the case stays only if it can be trained on with the others.
    """
    home, label_file = Path(dataset), as_path(labels)
    options = DatasetOptions(convention and convention.lower())
    require(not home.is_file(), f"{home} is a file. Cases can be added only to a folder.")
    require(scans, "Give the case's scans.", option="scans", example="ct=FILE")
    require_plain_name(name, "a case")
    ending = ending_of(label_file.name)
    require(
        label_file.is_file() and ending in _SINGLE_FILES,
        f"{label_file} is not a label file.",
        f"Give one that ends in {', '.join(_SINGLE_FILES)}.",
    )
    task = discover_task([home], options, reporter) if home.is_dir() and image_files(home) else None
    taken = {case_key(case.name) for case in cases_of(home, task, None)} if task else set()
    folder = home / name
    require(
        case_key(name) not in taken and not folder.exists(),
        f"{home} has a case {name} already.",
        "Give this one another name.",
    )
    earlier = Problems()
    if task:
        labelled_cases(home, task, options, earlier, SILENT)
    with whole_or_nothing(folder) as draft:
        for key, path in _as_inputs_of(task, scans, home).items():
            require_plain_name(key, "an input")
            write_volume(read_volume(as_path(path)), draft / f"{name}_{key}.nii.gz")
        shutil.copyfile(label_file, draft / f"{name}_seg{ending}")
    try:
        _require_usable(folder, task or discover_task([home], options, SILENT), options, earlier)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return folder


def _as_inputs_of(task: Task | None, scans: Mapping[str, PathLike], home: Path) -> Mapping[str, PathLike]:
    if task is None:
        return scans
    modalities = {name for own in builtin_tasks().values() for name in own.input_names}
    if len(task.inputs) == len(scans) == 1 and not {*scans, *task.input_names} <= modalities:
        return {task.input_names[0]: next(iter(scans.values()))}
    require(
        set(scans) <= set(task.input_names),
        f"The cases in {home} have {', '.join(task.input_names)}, not {', '.join(scans)}.",
        "Choose the task, or the data set, that fits.",
    )
    return scans


def _require_usable(folder: Path, task: Task, options: DatasetOptions, earlier: Problems) -> None:
    problems = Problems()
    cases = labelled_cases(folder.parent, task, options, problems, SILENT)
    Problems(note for note in problems if note not in earlier).raise_any()
    added = [item for item in cases if item.case.labels and item.case.labels.parent == folder]
    require(len(added) == 1, f"Files named {folder.name} would not be read as one case.", "Use another name.")
    read_labelled_exam(added[0], task)
