"""Voxel sizes that no scan can have, which nearly always means that a header has the wrong unit."""

import numpy as np
from numpy.typing import ArrayLike

from MultiModalSegLib.data.volume import Shape
from MultiModalSegLib.messages import InputError

_THICKEST_SLICE_MM = 50
_WIDEST_PIXEL_MM = 12
_LONGEST_SCAN_MM = 5000
_SMALLEST_PATIENT_SCAN_MM = 2


def require_possible_spacing(
    spacing_zyx_mm: ArrayLike, shape_zyx: Shape, source: object, of_patient: bool = False
) -> None:
    """Only a scan `of_patient` can be too small: a user's own task may be about microscopy."""
    spacing = np.asarray(spacing_zyx_mm, float)
    longest_mm = (spacing * shape_zyx).max()
    shortest_mm = _SMALLEST_PATIENT_SCAN_MM if of_patient else 0
    if not (
        0 < spacing.min() <= _WIDEST_PIXEL_MM
        and spacing.max() <= _THICKEST_SLICE_MM
        and shortest_mm <= longest_mm <= _LONGEST_SCAN_MM
    ):
        raise InputError(
            f"The header of {source} gives an impossible spacing: voxels of {sides(spacing[::-1])} mm, and a "
            f"scan of {sides((spacing * shape_zyx)[::-1])} mm.",
            "Export it again with its spacing in millimetres.",
            code="impossible-spacing",
            subject=str(source),
        )


def sides(lengths: np.ndarray) -> str:
    return " x ".join(f"{length:.6g}" for length in lengths.round(6))
