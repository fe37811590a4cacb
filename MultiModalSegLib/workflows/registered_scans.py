"""Saving a case's scans as registration placed them, with their transforms."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume, from_upright
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.io.side_files import may_replace, write_receipt
from MultiModalSegLib.io.transforms import write_transform
from MultiModalSegLib.messages import require
from MultiModalSegLib.spatial.itk import transform_of
from MultiModalSegLib.spatial.movement import movement_of
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.storage import PathLike, refuse_to_replace


def registered_folder(name: PathLike | None, task: Task) -> Path | None:
    if name is None:
        return None
    folder = Path(name)
    require(
        len(task.streams[0]) > 1,
        f"The {task.name} task takes one scan at a time, so it registers none.",
        "Leave the folder for registered scans out.",
        option="save_registered",
    )
    is_folder = folder.is_dir() or not (folder.exists() or ending_of(folder.name))
    require(is_folder, f"The registered scans need a folder, not the file {folder}.", "Choose another name.")
    return folder


def check_registered(folder: Path, case: Case, task: Task, taken: Collection[Path | None]) -> None:
    """Refuse before the work is done. `taken` are the case's other outputs."""
    names = [name for name in task.input_names if name in case.scans]
    files = [path for name in names for path in _files(folder, case.name, name, names[0]) if path]
    refuse_to_replace(files, case.files)
    for path in files:
        require(
            may_replace(path, [case.name]) and path.resolve() not in [one.resolve() for one in taken if one],
            f"The registered {path} would replace another file, or one that has been changed.",
            "Choose another folder, or delete that file.",
            option="save_registered",
            example="FOLDER",
        )


def save_registered(folder: Path, case: Case, exam: Exam, transforms: Mapping[str, np.ndarray]) -> None:
    """Put each scan of `exam`, as it was read, on the result's grid."""
    first = next(iter(exam.scans))
    placed_like = case.source_of(first)
    for name, scan in exam.scans.items():
        matrix = transforms.get(name, np.eye(4))
        if name in transforms or not scan.grid.matches(exam.first.grid):
            voxels, kind = resampled(scan, exam.grid, transform_of(matrix)).voxels_zyx, scan.voxels_zyx.dtype
            placed = Volume(np.rint(voxels).astype(kind) if kind.itemsize <= 2 else voxels, exam.grid)
        else:
            placed = from_upright(scan.voxels_zyx, exam.grid)
        scan_file, transform_file = _files(folder, case.name, name, first)
        write_volume(placed, scan_file, scan=placed_like if isinstance(placed_like, Path) else None)
        write_receipt(scan_file, [case.name])
        if transform_file:
            write_transform(movement_of(matrix, exam.grid), transform_file)
            write_receipt(transform_file, [case.name])


def _files(folder: Path, case: str, name: str, first: str) -> tuple[Path, Path | None]:
    transform = folder / f"{case}_{name}_to_{first}.tfm" if name != first else None
    return folder / f"{case}_{name}.nii.gz", transform
