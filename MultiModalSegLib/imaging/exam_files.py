"""From a case's files to an exam."""

from collections.abc import Mapping
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.case import Case
from MultiModalSegLib.imaging.dicom.series import Series, modality_of
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.files import read_labels
from MultiModalSegLib.imaging.scan_files import read_scans
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.imaging.volume import Volume

_MOST_LABELS = 16


def read_exam(case: Case, task: Task) -> Exam:
    if case.problem:
        raise InputError(case.problem)
    names = [name for name in task.input_names if name in case.scans]
    if not task.paired and len(names) > 1:
        files = " and ".join(str(case.source_of(name)) for name in names)
        raise InputError(f"The {task.name} task takes one scan at a time, but got {files}. Give one.")
    stored = read_scans(case, task, names)
    scans = {name: scan.volume.upright() for name, scan in stored.items()}
    sources = {name: scan.source for name, scan in stored.items()}
    for one, other in combinations(names, 2):
        if _same_voxels(scans[one].voxels_zyx, scans[other].voxels_zyx):
            raise InputError(
                f"{sources[one]} and {sources[other]} hold the same scan, given as both {one} and "
                f"{other}. Leave out the sequence that you do not have."
            )
    mask = read_labels(case.brain_mask)[0] if case.brain_mask else None
    notes = tuple(dict.fromkeys((*case.notes, *(note for scan in stored.values() for note in scan.notes))))
    exam = Exam(scans, stored[names[0]].volume.grid, sources, mask, trusted=case.trusted, notes=notes)
    _check_tags(exam, {name: case.series[name] for name in names if name in case.series})
    for name in names:
        if _has_few_values(stored[name].volume.voxels_zyx):
            exam.refuse(f"{sources[name]} holds only a few values, like a label map. Give the scan itself.")
    return exam


def require_same_grid(one: Volume, one_path: Path | str, other: Volume, other_path: Path | str) -> None:
    if not one.grid.matches(other.grid):
        raise InputError(
            f"{one_path} ({one.grid.describe()}) and {other_path} ({other.grid.describe()}) lie on "
            "different grids. Register and resample them to one grid first."
        )


def _same_voxels(one: np.ndarray, other: np.ndarray) -> bool:
    planes = zip(one, other, strict=False)  # plane by plane, to stop at the first difference
    return one.shape == other.shape and all(np.array_equal(a, b) for a, b in planes)


def _check_tags(exam: Exam, series: Mapping[str, Series]) -> None:
    for one, other in pairwise(series.values()):
        if one.acquisition.patient != other.acquisition.patient:
            raise InputError(
                f"The {one} and the {other} are of different patients. Give one patient's scans."
            )
        if one.acquisition.study != other.acquisition.study:
            exam.refuse(f"The {one} and the {other} are from different studies. Give the scans of one exam.")
    for name, one in series.items():
        if modality_of(name) not in (None, one.acquisition.modality):
            exam.refuse(
                f"The {one} is given as {name}, but its tags say {one.acquisition.modality}. Check it."
            )


def _has_few_values(voxels: np.ndarray) -> bool:
    return all(len(np.unique(sample)) <= _MOST_LABELS for sample in (voxels[::8, ::4, ::4], voxels))
