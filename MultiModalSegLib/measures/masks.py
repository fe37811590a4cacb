"""The structures and regions of one segmentation, as masks. Measures and pictures are taken from these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.spatial.grids import box_around

if TYPE_CHECKING:
    from MultiModalSegLib.labels.labelling import Labelling


@dataclass(frozen=True, eq=False)
class Masks:
    task: Task
    names: tuple[str, ...]  # the structures and regions that the segmentation settles, found or not
    grid: Grid  # upright, and cut down to the labelled voxels
    of: Callable[[str], np.ndarray]  # makes one mask at a time, since they might not all fit in memory


def masks_of_labels(labels: Volume, task: Task, structures: Sequence[Structure] | None = None) -> Masks:
    """`labels` has the task's own values, and `structures` are those that were looked for; by default all."""
    small = labels.cropped(bounding_box(labels.voxels_zyx) or (slice(0, 1),) * 3).upright()
    voxels = np.ascontiguousarray(small.voxels_zyx)
    if structures is None:
        undivided = task.undivided and (voxels == task.undivided.structure.value).any()
        structures = [task.undivided.structure] if task.undivided and undivided else task.structures
    names = measured_names(task, structures)
    if task.undivided and list(structures) == [task.undivided.structure]:
        names = (task.undivided.region,)  # which says the same as its only part

    def mask(name: str) -> np.ndarray:
        return np.logical_or.reduce([voxels == value for value in task.values(name)])

    return Masks(task, names, small.grid, mask)


def masks_of_labelling(labelling: "Labelling") -> Masks:
    segments = labelling.segments
    grid = segments.grid.cropped(box_around([layer.grid for layer in segments.layers], segments.grid))
    names = tuple(name for name in labelling.task.scored_names if name in labelling.formulas)
    return Masks(labelling.task, names, grid, labelling.masks_on(grid))


def measured_names(task: Task, structures: Sequence[Structure]) -> tuple[str, ...]:
    """Each of `structures`, and each region that they make up whole or undivided."""
    names = [structure.name for structure in structures]
    for region in task.regions:
        parts = {one.name for one in structures if one.value in task.values(region.name)}
        if parts >= set(region.structures) or parts - set(region.structures):
            names.append(region.name)
    return tuple(names)
