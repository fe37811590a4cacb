"""How registration moved a scan."""

from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume

Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Movement:
    # 4x4, from a place in the result to the same place in the scan, in LPS mm. That is ITK's direction, and
    # Slicer's "from parent"; its inverse carries the scan onto the result.
    matrix: Matrix
    shift_mm: float  # of the middle of the organ
    turn_degrees: float

    def __str__(self) -> str:
        return f"moved by {self.shift_mm:.1f} mm and turned by {self.turn_degrees:.1f} degrees"


def movement_of(matrix: np.ndarray, organ: Grid) -> Movement:
    middle = organ.to_lps_mm((np.array(organ.shape_zyx) - 1) / 2)
    shift_mm = np.linalg.norm(matrix[:3, :3] @ middle + matrix[:3, 3] - middle)
    turn = np.arccos(np.clip((np.trace(matrix[:3, :3]) - 1) / 2, -1, 1))
    return Movement(tuple(map(tuple, matrix.tolist())), float(shift_mm), float(np.degrees(turn)))


def moved_back(scan: Volume, movement: Movement) -> Volume:
    """The same voxels, placed where registration put them."""
    return Volume(
        scan.voxels_zyx, Grid(scan.grid.shape_zyx, np.linalg.solve(movement.matrix, scan.grid.zyx_to_lps))
    )
