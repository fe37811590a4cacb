"""One case's scans, read, checked and brought into one axis order."""

from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.imaging.volume import Grid, Volume


@dataclass(frozen=True, eq=False)
class Exam:
    scans: dict[str, Volume]  # upright and on one grid, in the task's order of inputs
    grid: Grid  # that of the first scan as it was stored, where the result belongs
    sources: dict[str, str]  # what to call each scan in a message

    @property
    def first(self) -> Volume:
        return next(iter(self.scans.values()))


def background_value(voxels_zyx: np.ndarray) -> float:
    """What surrounds a stripped or padded scan: usually 0, but not after a z-score."""
    corners = voxels_zyx[np.ix_(*[(0, -1)] * 3)]
    values, counts = np.unique(corners, return_counts=True)
    return float(values[counts.argmax()]) if counts.max() >= 5 else 0.0


def foreground(voxels_zyx: np.ndarray) -> np.ndarray:
    return voxels_zyx != voxels_zyx.dtype.type(background_value(voxels_zyx))
