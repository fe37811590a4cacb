"""A training case as arrays, cached on disk and memory-mapped while a part is read.

Labels may be partial. Each voxel holds a code, and the case's `allowed` table says which classes a voxel of
that code may be: one where the label is exact, several where the data set leaves structures unlabelled.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Task
from MultiModalSegLib.storage import read_json, whole_or_nothing, write_json

_POINTS_PER_CODE = 500


def class_names(task: Task) -> tuple[str, ...]:
    """The columns of an `allowed` table."""
    return (BACKGROUND, *task.structure_names, HEALTHY)


def merge_classes(allowed: np.ndarray, task: Task, region: str) -> np.ndarray:
    """Let whatever may be one structure of `region` be any of them."""
    in_region = np.isin(class_names(task), task.parts(region))
    return allowed | ((allowed & in_region).any(axis=1, keepdims=True) & in_region)


class StoredArray:
    """A .npy file, mapped only for each read. Open maps keep their pages, and would fill memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        mapped = np.load(path, mmap_mode="r")
        self.shape, self.size = mapped.shape, mapped.size
        self._dtype, self._offset = mapped.dtype, mapped.offset
        self._order: Any = "C" if mapped.flags.c_contiguous else "F"

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.array(np.memmap(self._path, self._dtype, "r", self._offset, self.shape, self._order)[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


@dataclass(frozen=True, eq=False)
class Example:
    images: np.ndarray | StoredArray  # (inputs, z, y, x)
    codes: np.ndarray | StoredArray  # (z, y, x)
    allowed: np.ndarray  # (codes, classes); code 0 is what surrounds the scan
    points: dict[int, np.ndarray]  # some voxels of each code that can be a structure, to place patches on
    inputs: tuple[str, ...]
    stream: int
    fingerprints: tuple[str, ...] = ()
    is_negative: bool = False  # given as a scan with none of the structures


def structure_points(codes: np.ndarray, allowed: np.ndarray) -> dict[int, np.ndarray]:
    rng = np.random.default_rng(0)
    points = {}
    for code in np.flatnonzero(allowed[1:, 1:-1].any(axis=1)) + 1:
        voxels = np.argwhere(codes == code)
        if len(voxels):
            points[int(code)] = voxels[rng.integers(len(voxels), size=_POINTS_PER_CODE)]
    return points


def save_example(example: Example, folder: Path) -> None:
    with whole_or_nothing(folder) as draft:
        draft.mkdir()
        np.save(draft / "images.npy", np.ascontiguousarray(example.images, np.float16))
        np.save(draft / "codes.npy", np.ascontiguousarray(example.codes))
        details = {
            "allowed": example.allowed.tolist(),
            "points": {code: points.tolist() for code, points in example.points.items()},
            "inputs": example.inputs,
            "stream": example.stream,
            "fingerprints": example.fingerprints,
            "is_negative": example.is_negative,
        }
        write_json(draft / "example.json", details)


def keep_if_whole(folder: Path) -> bool:
    """Whether `folder` holds an example that loads. A damaged one is deleted, to be made again."""
    try:
        load_example(folder)
    except (OSError, EOFError, LookupError, TypeError, ValueError, AttributeError):
        shutil.rmtree(folder, ignore_errors=True)
        return False
    return True


def load_example(folder: Path) -> Example:
    details = read_json(folder / "example.json")
    return Example(
        StoredArray(folder / "images.npy"),
        StoredArray(folder / "codes.npy"),
        np.array(details["allowed"]),
        {int(code): np.array(points, np.uint16) for code, points in details["points"].items()},
        tuple(details["inputs"]),
        details["stream"],
        tuple(details["fingerprints"]),
        details["is_negative"],
    )
