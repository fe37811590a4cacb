"""The plane between the patient's left and right, and which side of it a lesion lies on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Side = Literal["left", "right", "both"]

_LEAST_SHARE = 0.1  # of a lesion on each side, for "both"
_FIELD_DOUBT_MM = 10.0  # heads seldom lie exactly in the middle of the field


@dataclass(frozen=True)
class Midline:
    point_lps_mm: tuple[float, float, float]
    to_left: tuple[float, float, float]  # the unit normal
    basis: Literal["scan", "field"]  # the scan's symmetry, or only the middle of the label map's field

    def side_of(self, points_lps_mm: np.ndarray) -> Side | None:
        """Return None for a lesion that is too near the middle of the field for that to tell."""
        left_mm = (points_lps_mm - self.point_lps_mm) @ self.to_left
        share = float(np.mean(np.sign(left_mm.round(3)) + 1)) / 2
        if _LEAST_SHARE <= share <= 1 - _LEAST_SHARE:
            unsure = self.basis == "field" and min(left_mm.max(), -left_mm.min()) < _FIELD_DOUBT_MM / 2
            return None if unsure else "both"
        if self.basis == "field" and abs(left_mm.mean()) < _FIELD_DOUBT_MM:
            return None
        return "left" if share > 0.5 else "right"
