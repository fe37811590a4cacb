"""RANO's size rule for enhancing lesions."""

import numpy as np

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.rows import Measure

LEAST_DIAMETER_MM = 10.0


def is_measurable(row: Measure, lesion: Volume) -> bool | None:
    """Both diameters must reach 10 mm and twice the slice spacing, and two axial slices must show the lesion.

    Returns None for a structure that does not enhance.
    """
    if row.structure != "ET" or row.perpendicular_mm is None:
        return None
    least_mm = max(LEAST_DIAMETER_MM, 2 * float(lesion.grid.spacing_zyx_mm.max()))
    slices = np.count_nonzero(lesion.voxels_zyx.any(axis=(1, 2)))
    return bool(slices >= 2 and round(row.perpendicular_mm, 1) >= round(least_mm, 1))  # as it is shown
