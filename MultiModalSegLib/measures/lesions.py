"""The separate lesions of a structure."""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume, bounding_box, from_upright

_TOUCHING = np.ones((3, 3, 3), bool)


def number_lesions(mask: np.ndarray) -> np.ndarray:
    """Number the pieces of an upright mask from 1, the largest first. A shared corner joins voxels."""
    pieces, count = ndimage.label(mask, _TOUCHING)
    by_size = np.argsort(-np.bincount(pieces[mask], minlength=count + 1)[1:], kind="stable")
    numbers = np.zeros(count + 1, np.min_scalar_type(count))
    numbers[by_size + 1] = np.arange(1, count + 1)
    return numbers[pieces]


def lesion_map(labels: Volume, task: Task, name: str) -> Volume:
    """Each voxel's lesion of the structure or region `name`, numbered as in the rows, on the same grid."""
    upright = labels.upright().voxels_zyx
    box = bounding_box(upright) or (slice(0, 1),) * 3
    found = number_lesions(np.isin(upright[box], task.values(name)))
    numbers = np.zeros(upright.shape, found.dtype)
    numbers[box] = found
    return from_upright(numbers, labels.grid)
