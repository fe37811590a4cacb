"""A user who always clicks at the deepest point of the largest error, for scoring a click model."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from MultiModalSegLib.correction.reach import among
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume, bounding_box


def next_click(labels: Volume, truth: Mapping[str, np.ndarray], task: Task) -> Click | None:
    """`truth` has a mask on the labels' grid for each structure or region. None if all of them are right."""
    largest: tuple[int, str, str, np.ndarray, np.ndarray] | None = None
    for name, wanted in truth.items():
        found = among(labels.voxels_zyx, task.values(name))
        for action, error in (("add", wanted & ~found), ("remove", found & ~wanted)):
            if np.count_nonzero(error) <= (largest[0] if largest else 0):
                continue
            box = bounding_box(error) or labels.grid.whole
            pieces, _ = ndimage.label(error[box])
            sizes = np.bincount(pieces.ravel())[1:]
            if not largest or sizes.max() > largest[0]:
                corner = np.array([part.start for part in box])
                largest = int(sizes.max()), action, name, corner, pieces == sizes.argmax() + 1
    if largest is None:
        return None
    _, action, name, corner, piece = largest
    box = bounding_box(piece) or labels.grid.whole
    depth = ndimage.distance_transform_edt(np.pad(piece[box], 1), labels.grid.spacing_zyx_mm)
    deepest = corner + [part.start for part in box] + np.unravel_index(depth.argmax(), depth.shape) - 1
    return Click.of((action, name, labels.grid.to_lps_mm(deepest)))
