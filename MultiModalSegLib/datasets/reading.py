"""From a case's files to an exam."""

from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.case import Case, Source
from MultiModalSegLib.data.declaration import input_function, is_builtin, modality_of
from MultiModalSegLib.data.exam import Exam, Phases
from MultiModalSegLib.data.series import FEWEST_SLICES, Series, require_stack_over_time
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.channels import ONE_PHASE, SKIPPED, unknown_order
from MultiModalSegLib.io.formats import MAPS, is_nifti, marked_task
from MultiModalSegLib.io.images import placement_note, read_header, read_labels, read_volumes
from MultiModalSegLib.io.phases import read_phases
from MultiModalSegLib.io.spacing import require_possible_spacing
from MultiModalSegLib.messages import InputError, Note, require

_MOST_LABELS = 16


def read_exam(case: Case, task: Task, over_phases: bool = False) -> Exam:
    """A scan with phases is refused, unless the caller works `over_phases`. The exam then holds the first."""
    if case.problem:
        raise InputError.of(case.problem)
    names = [name for name in task.input_names if name in case.scans]
    if not task.paired and len(names) > 1:
        files = " and ".join(str(case.source_of(name)) for name in names)
        raise InputError(f"The {task.name} task takes one scan at a time, but got {files}.", "Give one.")
    stored = read_scans(case, task, names)
    scans = {name: scan.volume.upright() for name, scan in stored.items()}
    sources = {name: scan.source for name, scan in stored.items()}
    for one, other in combinations(names, 2):
        if same_voxels(scans[one].voxels_zyx, scans[other].voxels_zyx):
            cause = f"{sources[one]} and {sources[other]} hold the same scan, as both {one} and {other}."
            raise InputError(cause, "Leave out the sequence that you do not have.", code="same-scan")
    mask = read_labels(case.mask)[0] if case.mask else None
    notes = tuple(dict.fromkeys((*case.notes, *(note for scan in stored.values() for note in scan.notes))))
    exam = Exam(scans, stored[names[0]].volume.grid, sources, mask, trusted=case.trusted, notes=notes)
    first, series = stored[names[0]], case.series.get(names[0])
    if first.phases and not over_phases:
        raise _one_phase_only(first, series, names[0])
    exam = replace(exam, phases=first.phases, date=series.acquisition.date if series else None)
    _check_tags(exam, {name: case.series[name] for name in names if name in case.series})
    for name in names:
        if has_few_values(stored[name].volume.voxels_zyx):
            cause = f"{sources[name]} holds only a few values, like a label map."
            exam.refuse(cause, "Give the scan itself.", code="label-map", name=name)
    return exam


def _one_phase_only(scan: "StoredScan", series: Series | None, name: str) -> InputError:
    cause = f"{scan.source} has {len(scan.phases or ())} phases, and only one can be taken here."
    if series is None:
        return InputError(cause, "Save the 3D volume that you want in a file of its own.", code="phases")
    example = f"{name}={series.phases[0].key}"
    return InputError(cause, "Choose a phase.", code="phases", option="series", example=example)


def same_voxels(one: np.ndarray, other: np.ndarray) -> bool:
    planes = zip(one, other, strict=False)  # plane by plane, to stop at the first difference
    return one.shape == other.shape and all(np.array_equal(a, b) for a, b in planes)


def _check_tags(exam: Exam, series: Mapping[str, Series]) -> None:
    for one, other in pairwise(series.values()):
        if one.acquisition.patient != other.acquisition.patient:
            cause = f"The {one} and the {other} are of different patients."
            raise InputError(cause, "Give one patient's scans.", code="different-patients")
        if one.acquisition.study != other.acquisition.study:
            cause = f"The {one} and the {other} are from different studies."
            exam.refuse(cause, "Give the scans of one exam.", code="different-studies")
    for name, one in series.items():
        if modality_of(name) not in (None, one.acquisition.modality):
            cause = f"The {one} is given as {name}, but its tags say {one.acquisition.modality}."
            exam.refuse(cause, "Check it.", code="wrong-modality", name=name)


def has_few_values(voxels: np.ndarray) -> bool:
    return all(len(np.unique(sample)) <= _MOST_LABELS for sample in (voxels[::8, ::4, ::4], voxels))


@dataclass(frozen=True)
class StoredScan:
    volume: Volume
    source: str  # what to call it in a message
    notes: tuple[Note, ...]
    phases: Phases | None = None  # `volume` is then the first of them


def read_scans(case: Case, task: Task, names: Sequence[str]) -> dict[str, StoredScan]:
    """A file that serves several inputs is read once."""
    places = {name: case.source_of(name) for name in names}

    def read(place: Series | Path) -> dict[str, StoredScan]:
        wanted = [name for name in names if places[name] == place]
        if isinstance(place, Path):
            return _from_file(place, wanted, case, task)
        return dict.fromkeys(wanted, _from_series(place, is_builtin(task)))

    # pydicom holds the interpreter's lock, and silencing its warnings is not safe in several threads.
    with ThreadPoolExecutor(1 if case.series else None) as pool:
        found = {
            k: scan for part in pool.map(read, dict.fromkeys(places.values())) for k, scan in part.items()
        }
    return {name: found[name] for name in names}


def _from_series(series: Series, of_patient: bool) -> StoredScan:
    from MultiModalSegLib.io.dicom.volumes import read_series

    if series.phases:
        require_stack_over_time(f"The {series}", len(series.slices))
    volume, notes = read_series(series, of_patient)
    if series.phase:
        cause = f"Phase {series.turn[0]} of {series.turn[1]} ({series.phase}) was segmented."
        notes += (Note(cause, code="phase"),)

    def read() -> Generator[Volume, None, None]:
        return (_usable(read_series(one, of_patient)[0], str(one)) for one in series.phases)

    phases = Phases(len(series.phases), read) if series.phases else None
    return StoredScan(_usable(volume, str(series)), str(series), notes, phases)


def _phases_of_file(path: Path) -> Generator[Volume, None, None]:
    for number, volume in enumerate(read_phases(path), 1):
        yield _usable(volume, f"Phase {number} of {path}")


def _from_file(path: Path, names: Sequence[str], case: Case, task: Task) -> dict[str, StoredScan]:
    header, order = read_header(path), case.order
    count = header.volumes
    if kind := MAPS.get(marked_task(header.fields) or ""):
        raise InputError(f"{path} is {kind}.", "Give the scan itself.", subject=str(path))
    if header.may_be_colours and len(order) != count and (is_nifti(path) or count != len(task.streams[0])):
        cause = f"{path} holds colours (RGB), not a scan's own values."
        raise InputError(cause, "Export the scan itself.", code="colours", subject=str(path))
    notes = _check_geometry(path, header.grid, case, task) if header.grid else ()
    if count > 1 and task.takes_phases and len(order) < 2:
        require_stack_over_time(path, min(header.grid.shape_zyx) if header.grid else 1)
        phases = Phases(count, partial(_phases_of_file, path))
        return dict.fromkeys(names, StoredScan(phases.one(0), f"{path}", notes, phases))
    volumes = read_volumes(path)
    if count == 1:
        return dict.fromkeys(names, StoredScan(_usable(volumes[0], f"{path}"), f"{path}", notes))
    sources = [f"volume {index + 1} of {path}" for index in range(count)]
    how = ""
    if not order and (order_volumes := input_function(task, "order_volumes")):
        order = order_volumes(list(map(_usable, volumes, sources)))
        how = ", going by their tissue contrasts"
    if len(order) != count or not set(names) <= set(order):
        cause = f"{path} holds {count} volumes, and it is not sure which of them is {', '.join(names)}."
        raise unknown_order(cause, task, ONE_PHASE)
    taken = ", ".join(name or SKIPPED for name in order)
    notes += (Note(f"The volumes of {path.name} were taken as {taken}{how}."),)
    indices = {name: order.index(name) for name in names}
    return {
        name: StoredScan(_usable(volumes[i], sources[i]), sources[i], notes) for name, i in indices.items()
    }


def _check_geometry(path: Path, grid: Grid, case: Case, task: Task) -> tuple[Note, ...]:
    """Refuse a header that cannot be right before any voxel is read, and note one that is only odd."""
    note = placement_note(path, grid)
    if note and note.level == "error":
        if not case.trusted:
            raise InputError.of([note])
        note = Note(note.cause, "It was placed as Slicer places it.", note.code, note.subject)
    require_possible_spacing(grid.spacing_zyx_mm, grid.shape_zyx, path, is_builtin(task))
    return (note,) if note else ()


def _usable(volume: Volume, source: str) -> Volume:
    voxels = volume.voxels_zyx
    if min(voxels.shape) < FEWEST_SLICES:
        raise InputError(f"{source} is only {min(voxels.shape)} slice(s) thick.", "Give the whole 3D scan.")
    require(voxels.dtype.kind != "c", f"{source} holds complex numbers.", "Give the magnitude image.")
    if voxels.dtype.kind == "f":
        for plane in voxels:  # the whole at once needs three masks its size
            plane[~np.isfinite(plane)] = 0
    if voxels.min() == voxels.max():
        raise InputError(f"{source} is blank: all its voxels are equal.", "Export the scan again.")
    return volume


def grid_of_source(source: Source) -> Grid | None:
    """From the headers alone; None for a single slice."""
    if isinstance(source, Path):
        return read_header(source).grid
    from MultiModalSegLib.io.dicom.volumes import grid_of_series

    return grid_of_series(source)
