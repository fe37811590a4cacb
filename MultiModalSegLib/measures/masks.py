"""The structures and regions of one segmentation, as masks. Measures and pictures are taken from these."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box


class Masks(Protocol):
    """A `LabelMap` that was read from a file is one, and so are `LabelMasks`."""

    @property
    def task(self) -> Task: ...

    @property
    def names(self) -> tuple[str, ...]:
        """The structures and regions that the segmentation settles, found or not."""

    def mask(self, name: str) -> Volume:
        """Upright, and on one grid for all names."""


class LabelMasks:
    """`labels` has the task's own values, and `structures` are those that were looked for; by default all."""

    def __init__(self, labels: Volume, task: Task, structures: Sequence[Structure] | None = None) -> None:
        small = labels.cropped(bounding_box(labels.voxels_zyx) or (slice(0, 1),) * 3).upright()
        self.task, self._grid, self._voxels = task, small.grid, np.ascontiguousarray(small.voxels_zyx)
        self.names = measured_names(task, task.structures if structures is None else structures)
        if whole := task.undivided:
            is_held = structures is None and (self._voxels == whole.structure.value).any()
            if is_held or list(structures or ()) == [whole.structure]:
                self.names = (whole.region,)

    def mask(self, name: str) -> Volume:
        parts = [self._voxels == value for value in self.task.values(name)]
        return Volume(np.logical_or.reduce(parts), self._grid)


class MovedMasks:
    """The same voxels, carried by a rigid 4x4 matrix in LPS mm."""

    def __init__(self, masks: Masks, matrix: np.ndarray) -> None:
        self.task, self.names, self._masks, self._matrix = masks.task, masks.names, masks, matrix

    def mask(self, name: str) -> Volume:
        own = self._masks.mask(name)
        return Volume(own.voxels_zyx, Grid(own.grid.shape_zyx, self._matrix @ own.grid.zyx_to_lps)).upright()


def measured_names(task: Task, structures: Sequence[Structure]) -> tuple[str, ...]:
    """Each of `structures`, and each region that they make up whole or undivided."""
    names = [structure.name for structure in structures]
    for region in task.regions:
        parts = {one.name for one in structures if one.value in task.values(region.name)}
        if parts >= set(region.structures) or parts - set(region.structures):
            names.append(region.name)
    return tuple(names)
