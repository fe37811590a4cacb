"""One exam of a follow-up, as far as measuring change needs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.masks import Masks
from MultiModalSegLib.measures.rows import Measure


@dataclass(frozen=True, eq=False)
class Timepoint:
    """All of it lies in the exam's own LPS mm."""

    masks: Masks
    measures: tuple[Measure, ...]
    to_first: np.ndarray  # 4x4 and rigid, into the LPS mm of the first exam
    seen: Volume  # the part of the organ that all its scans show
    probabilities: Mapping[str, Volume] = field(default_factory=dict)  # by structure, if a model gave them

    def row(self, name: str, lesion: int | None = None) -> Measure | None:
        return next((row for row in self.measures if (row.structure, row.lesion) == (name, lesion)), None)

    def into(self, other: "Timepoint") -> np.ndarray:
        """The 4x4 matrix from a place in this exam to the same place in the other."""
        return np.linalg.solve(other.to_first, self.to_first)


def carried(points_lps_mm: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points_lps_mm @ matrix[:3, :3].T + matrix[:3, 3]


def mean_at(volume: Volume, points_lps_mm: np.ndarray) -> float:
    """The mean of the nearest voxels, with 0 beyond the volume."""
    indices = carried(points_lps_mm, np.linalg.inv(volume.grid.zyx_to_lps))
    values = ndimage.map_coordinates(volume.voxels_zyx, indices.T, np.float32, 0, "grid-constant")
    return float(values.mean())
