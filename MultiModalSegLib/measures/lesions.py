"""The separate lesions of a structure."""

import numpy as np
from scipy import ndimage

_TOUCHING = np.ones((3, 3, 3), bool)


def number_lesions(mask: np.ndarray) -> np.ndarray:
    """Number the pieces of an upright mask from 1, the largest first. A shared corner joins voxels."""
    pieces, count = ndimage.label(mask, _TOUCHING)
    by_size = np.argsort(-np.bincount(pieces[mask], minlength=count + 1)[1:], kind="stable")
    numbers = np.zeros(count + 1, np.min_scalar_type(count))
    numbers[by_size + 1] = np.arange(1, count + 1)
    return numbers[pieces]
