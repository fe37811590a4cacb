"""From a case's files to an exam."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.case import Case, Order
from MultiModalSegLib.data.declaration import input_function, modality_of
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.series import FEWEST_SLICES, Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.channels import SKIPPED, order_remedy
from MultiModalSegLib.io.images import placement_note, read_header, read_labels, read_volumes, several_volumes
from MultiModalSegLib.messages import InputError, Note, require

_MOST_LABELS = 16


def read_exam(case: Case, task: Task) -> Exam:
    if case.problem:
        raise InputError(case.problem)
    names = [name for name in task.input_names if name in case.scans]
    if not task.paired and len(names) > 1:
        files = " and ".join(str(case.source_of(name)) for name in names)
        raise InputError(f"The {task.name} task takes one scan at a time, but got {files}.", "Give one.")
    stored = read_scans(case, task, names)
    scans = {name: scan.volume.upright() for name, scan in stored.items()}
    sources = {name: scan.source for name, scan in stored.items()}
    for one, other in combinations(names, 2):
        if _same_voxels(scans[one].voxels_zyx, scans[other].voxels_zyx):
            raise InputError(
                f"{sources[one]} and {sources[other]} hold the same scan, given as both {one} and {other}.",
                "Leave out the sequence that you do not have.",
            )
    mask = read_labels(case.mask)[0] if case.mask else None
    notes = tuple(dict.fromkeys((*case.notes, *(note for scan in stored.values() for note in scan.notes))))
    exam = Exam(scans, stored[names[0]].volume.grid, sources, mask, trusted=case.trusted, notes=notes)
    _check_tags(exam, {name: case.series[name] for name in names if name in case.series})
    for name in names:
        if _has_few_values(stored[name].volume.voxels_zyx):
            exam.refuse(
                f"{sources[name]} holds only a few values, like a label map.", "Give the scan itself."
            )
    return exam


def require_same_grid(one: Volume, one_path: Path | str, other: Volume, other_path: Path | str) -> None:
    if not one.grid.matches(other.grid):
        raise InputError(
            f"{one_path} ({one.grid.describe()}) and {other_path} ({other.grid.describe()}) lie on "
            "different grids.",
            "Register and resample them to one grid first.",
        )


def _same_voxels(one: np.ndarray, other: np.ndarray) -> bool:
    planes = zip(one, other, strict=False)  # plane by plane, to stop at the first difference
    return one.shape == other.shape and all(np.array_equal(a, b) for a, b in planes)


def _check_tags(exam: Exam, series: Mapping[str, Series]) -> None:
    for one, other in pairwise(series.values()):
        if one.acquisition.patient != other.acquisition.patient:
            raise InputError(
                f"The {one} and the {other} are of different patients.", "Give one patient's scans."
            )
        if one.acquisition.study != other.acquisition.study:
            exam.refuse(
                f"The {one} and the {other} are from different studies.", "Give the scans of one exam."
            )
    for name, one in series.items():
        if modality_of(name) not in (None, one.acquisition.modality):
            exam.refuse(
                f"The {one} is given as {name}, but its tags say {one.acquisition.modality}.", "Check it."
            )


def _has_few_values(voxels: np.ndarray) -> bool:
    return all(len(np.unique(sample)) <= _MOST_LABELS for sample in (voxels[::8, ::4, ::4], voxels))


@dataclass(frozen=True)
class StoredScan:
    volume: Volume
    source: str  # what to call it in a message
    notes: tuple[Note, ...]


def read_scans(case: Case, task: Task, names: Sequence[str]) -> dict[str, StoredScan]:
    """A file that serves several inputs is read once."""
    places = {name: case.source_of(name) for name in names}

    def read(place: Series | Path) -> dict[str, StoredScan]:
        wanted = [name for name in names if places[name] == place]
        if isinstance(place, Path):
            return _from_file(place, wanted, case.order, task)
        from MultiModalSegLib.io.dicom.volumes import read_series

        volume, notes = read_series(place)
        return dict.fromkeys(wanted, StoredScan(_usable(volume, str(place)), str(place), notes))

    # pydicom holds the interpreter's lock, and silencing its warnings is not safe in several threads.
    with ThreadPoolExecutor(1 if case.series else None) as pool:
        found = {
            k: scan for part in pool.map(read, dict.fromkeys(places.values())) for k, scan in part.items()
        }
    return {name: found[name] for name in names}


def _from_file(path: Path, names: Sequence[str], order: Order, task: Task) -> dict[str, StoredScan]:
    count = read_header(path).volumes
    if count > 1 and len(task.streams[0]) == 1 and len(order) < 2:
        raise several_volumes(path, count)
    volumes = read_volumes(path)
    placement = placement_note(path, volumes[0].grid)
    notes: tuple[Note, ...] = (Note(placement),) if placement else ()
    if count == 1:
        return dict.fromkeys(names, StoredScan(_usable(volumes[0], str(path)), str(path), notes))
    sources = [f"volume {index + 1} of {path}" for index in range(count)]
    how = ""
    if not order and (order_volumes := input_function(task, "order_volumes")):
        order = order_volumes(list(map(_usable, volumes, sources)))
        how = ", going by their tissue contrasts"
    require(
        len(order) == count and set(names) <= set(order),
        f"{path} holds {count} volumes, and it is not sure which of them is {', '.join(names)}. "
        f"{order_remedy(task)} If they are phases, save one in a file of its own.",
    )
    notes += (
        Note(f"The volumes of {path.name} were taken as {', '.join(n or SKIPPED for n in order)}{how}."),
    )
    indices = {name: order.index(name) for name in names}
    return {
        name: StoredScan(_usable(volumes[i], sources[i]), sources[i], notes) for name, i in indices.items()
    }


def _usable(volume: Volume, source: str) -> Volume:
    voxels = volume.voxels_zyx
    if min(voxels.shape) < FEWEST_SLICES:
        raise InputError(f"{source} is only {min(voxels.shape)} slice(s) thick.", "Give the whole 3D scan.")
    require(voxels.dtype.kind != "c", f"{source} holds complex numbers.", "Give the magnitude image.")
    for plane in voxels if voxels.dtype.kind == "f" else ():  # the whole at once needs three masks its size
        plane[~np.isfinite(plane)] = 0
    if voxels.min() == voxels.max():
        raise InputError(f"{source} is blank: all its voxels are equal.", "Export the scan again.")
    return volume
