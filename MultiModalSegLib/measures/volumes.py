"""How large a result's structures are, and where to look for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume, bounding_box

_COARSE_SIDE = 64


@dataclass(frozen=True)
class StructureVolume:
    structure: str
    title: str
    ml: float
    at_least: bool = False


def structure_volumes(
    labels: Volume, task: Task, structures: Sequence[Structure]
) -> tuple[StructureVolume, ...]:
    """Of each of `structures`, and of each region that they make up."""
    voxels = labels.voxels_zyx[bounding_box(labels.voxels_zyx) or slice(0)]
    ml = {s.value: int(np.count_nonzero(voxels == s.value)) * labels.grid.voxel_ml for s in structures}
    volumes = [StructureVolume(s.name, s.title, ml[s.value]) for s in structures]
    for region in task.regions:
        if parts := [ml[value] for value in task.values(region.name) if value in ml]:
            volumes.append(StructureVolume(region.name, region.title, sum(parts)))
    return tuple(volumes)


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
