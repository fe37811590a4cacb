"""RANO's size rule for enhancing lesions."""

from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.measures.rows import Measure

LEAST_DIAMETER_MM = 10.0


def is_measurable(lesion: Measure, grid: Grid) -> bool | None:
    """Whether both diameters reach 10 mm and twice the distance between slices; None for other structures."""
    if lesion.structure != "ET" or lesion.perpendicular_mm is None:
        return None
    least_mm = max(LEAST_DIAMETER_MM, 2 * float(grid.spacing_zyx_mm.max()))
    return round(lesion.perpendicular_mm, 1) >= round(least_mm, 1)  # as the figures are shown
