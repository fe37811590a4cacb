"""The map of where a structure grew and shrank."""

import numpy as np

from MultiModalSegLib.data.task import Input, Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.measures.timepoint import Timepoint
from MultiModalSegLib.spatial.grids import box_around
from MultiModalSegLib.spatial.itk import transform_of
from MultiModalSegLib.spatial.resampling import resampled

# Told apart with any kind of colour vision.
KEPT = Structure(1, "KEPT", "In both exams", (190, 190, 190))
GROWN = Structure(2, "GROWN", "Grown", (240, 110, 20))
SHRUNK = Structure(3, "SHRUNK", "Shrunk", (40, 150, 240))
GROWTH = Task("growth", "Growth and shrinkage", (Input("later", "Later exam"),), (KEPT, GROWN, SHRUNK))


def growth_map(earlier: Timepoint, later: Timepoint, name: str, grid: Grid) -> Volume:
    """On `grid`, which lies in the later exam. What either exam's scans do not show has not changed."""
    before, after = earlier.masks.mask(name), later.masks.mask(name)
    moved = Grid(before.grid.shape_zyx, earlier.into(later) @ before.grid.zyx_to_lps)
    box = tuple(
        slice(*np.clip([part.start, part.stop], 0, size).tolist())
        for part, size in zip(box_around([moved, after.grid], grid), grid.shape_zyx, strict=True)
    )
    values = np.zeros(grid.shape_zyx, np.uint8)
    if values[box].size:
        near, back = grid.cropped(box), later.into(earlier)
        was, now = _on(before, near, back), _on(after, near, np.eye(4))
        grown, shrunk = now & _on(earlier.seen, near, back), was & _on(later.seen, near, np.eye(4))
        values[box] = np.select([was & now, grown, shrunk], [KEPT.value, GROWN.value, SHRUNK.value])
    return Volume(values, grid)


def _on(mask: Volume, grid: Grid, into_mask: np.ndarray) -> np.ndarray:
    """A mask may be cut down to its voxels, and ITK would carry its outermost ones on for half a voxel."""
    wider = mask.grid.cropped(tuple(slice(-1, size + 1) for size in mask.grid.shape_zyx))
    return (
        resampled(Volume(np.pad(mask.voxels_zyx, 1), wider), grid, transform_of(into_mask)).voxels_zyx > 0.5
    )
