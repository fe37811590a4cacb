"""How large a result's structures are, and where to look for them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.measures.masks import measured_names

_COARSE_SIDE = 64


@dataclass(frozen=True)
class StructureVolume:
    structure: str
    title: str
    ml: float
    at_least: bool = False  # part of it lies beyond the scan


def structure_volumes(
    labels: Volume, task: Task, structures: Sequence[Structure], cut_off: Collection[str] = ()
) -> tuple[StructureVolume, ...]:
    """Measure each of `structures`, and each region that they make up whole."""
    voxels = labels.voxels_zyx[bounding_box(labels.voxels_zyx) or slice(0)]
    counts = {one.value: int(np.count_nonzero(voxels == one.value)) for one in structures}
    return tuple(
        StructureVolume(
            name,
            task.title_of(name),
            sum(counts.get(value, 0) for value in task.values(name)) * labels.grid.voxel_ml,
            any(one.name in cut_off and one.value in task.values(name) for one in structures),
        )
        for name in measured_names(task, structures)
    )


def centre_of_finding_zyx(labels_zyx: np.ndarray) -> np.ndarray | None:
    """A labelled voxel near the middle of the largest piece; the middle of several pieces may be empty."""
    box = bounding_box(labels_zyx)
    if box is None:
        return None
    stride = max(max(labels_zyx[box].shape) // _COARSE_SIDE, 1)
    if not labels_zyx[box][::stride, ::stride, ::stride].any():
        stride = 1
    pieces, _ = ndimage.label(labels_zyx[box][::stride, ::stride, ::stride])
    voxels = np.argwhere(pieces == np.bincount(pieces[pieces > 0]).argmax())
    nearest = voxels[np.square(voxels - voxels.mean(axis=0)).sum(axis=1).argmin()]
    return nearest * stride + [part.start for part in box]


def centre_of_finding_lps_mm(labels: Volume) -> tuple[float, ...] | None:
    index = centre_of_finding_zyx(labels.voxels_zyx)
    return None if index is None else tuple(labels.grid.to_lps_mm(index).tolist())
