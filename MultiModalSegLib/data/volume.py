"""Voxels together with their place in the patient."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

Shape = tuple[int, int, int]
Box = tuple[slice, ...]
_SAME_PLACE_VOXELS = 0.05  # headers store geometry in single precision or as rounded text


@dataclass(frozen=True, eq=False)
class Grid:
    shape_zyx: Shape
    zyx_to_lps: np.ndarray  # 4x4, from an array index to millimetres

    @staticmethod
    def upright(shape_zyx: Shape, spacing_zyx_mm: ArrayLike = (1, 1, 1)) -> "Grid":
        """A grid at the origin whose array axes point superior, posterior and left."""
        matrix = np.eye(4)
        matrix[:3, :3] = np.diag(spacing_zyx_mm)[::-1]
        return Grid(shape_zyx, matrix)

    @property
    def spacing_zyx_mm(self) -> np.ndarray:
        return np.linalg.norm(self.zyx_to_lps[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.zyx_to_lps[:3, :3]))) / 1000

    def to_lps_mm(self, index_zyx: np.ndarray) -> np.ndarray:
        return index_zyx @ self.zyx_to_lps[:3, :3].T + self.zyx_to_lps[:3, 3]

    def box_around(self, points_lps_mm: np.ndarray) -> Box:
        """The voxels whose centres lie between the points along each axis; empty if the grid is missed."""
        indices = (points_lps_mm - self.zyx_to_lps[:3, 3]) @ np.linalg.inv(self.zyx_to_lps[:3, :3]).T
        starts, stops = (np.ceil(ends).clip(0, self.shape_zyx) for ends in (indices.min(0), indices.max(0)))
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))

    def matches(self, other: "Grid") -> bool:
        corners = np.array(list(product(*((0, size) for size in self.shape_zyx))))
        apart_mm = np.abs(self.to_lps_mm(corners) - other.to_lps_mm(corners)).max()
        return self.shape_zyx == other.shape_zyx and bool(
            apart_mm <= _SAME_PLACE_VOXELS * self.spacing_zyx_mm.min()
        )

    @property
    def whole(self) -> Box:
        return tuple(slice(0, size) for size in self.shape_zyx)

    def cropped(self, box: Box) -> "Grid":
        """The part of the grid's lattice in `box`, which may reach beyond the grid."""
        matrix = self.zyx_to_lps.copy()
        matrix[:3, 3] = self.to_lps_mm(np.array([part.start for part in box]))
        depth, height, width = (int(part.stop - part.start) for part in box)
        return Grid((depth, height, width), matrix)

    def rescaled(self, spacing_zyx_mm: ArrayLike) -> "Grid":
        """The same extent and axes, in voxels as near as possible to the given size."""
        sizes = np.maximum(
            np.rint(self.spacing_zyx_mm * self.shape_zyx / np.asarray(spacing_zyx_mm)), 1
        ).astype(int)
        steps = self.shape_zyx / sizes
        new_to_old = np.diag([*steps, 1.0])
        new_to_old[:3, 3] = (steps - 1) / 2
        return Grid(tuple(sizes.tolist()), self.zyx_to_lps @ new_to_old)

    def transposed(self, order: Sequence[int]) -> "Grid":
        depth, height, width = (self.shape_zyx[axis] for axis in order)
        return Grid((depth, height, width), self.zyx_to_lps[:, [*order, 3]])

    @property
    def slice_axis(self) -> int:
        """The axis along which the voxels are longest; z unless another clearly is."""
        return int((self.spacing_zyx_mm * (1.05, 1, 1)).argmax())

    def turned_upright(self) -> "Grid":
        """The grid of `Volume.upright`."""
        return Volume(np.broadcast_to(0, self.shape_zyx), self).upright().grid

    def describe(self) -> str:
        size = "x".join(str(size) for size in self.shape_zyx[::-1])
        spacing = "x".join(f"{mm:.3g}" for mm in self.spacing_zyx_mm[::-1])
        origin = ", ".join(f"{mm:.1f}" for mm in self.zyx_to_lps[:3, 3])
        return f"{size} voxels of {spacing} mm from ({origin})"


@dataclass(frozen=True, eq=False)
class Volume:
    voxels_zyx: np.ndarray
    grid: Grid

    def upright(self) -> "Volume":
        """The same voxels, reordered so that the array axes point most nearly superior, posterior, left."""
        order, flipped = _axes_to_upright(self.grid)
        voxels = np.flip(self.voxels_zyx.transpose(order), flipped)
        matrix = self.grid.zyx_to_lps[:, [*order, 3]].copy()
        for axis in flipped:
            matrix[:, 3] += matrix[:, axis] * (voxels.shape[axis] - 1)
            matrix[:, axis] *= -1
        depth, height, width = voxels.shape
        return Volume(voxels, Grid((depth, height, width), matrix))

    def thick_axis_first(self) -> "Volume":
        """The same voxels, with a stack's slices along the first axis however it lies in the patient."""
        order = sorted(range(3), key=lambda axis: axis != self.grid.slice_axis)
        return Volume(self.voxels_zyx.transpose(order), self.grid.transposed(order))

    def cropped(self, box: Box | None) -> "Volume":
        return Volume(self.voxels_zyx[box], self.grid.cropped(box)) if box else self

    def sampled(self, step_mm: float) -> "Volume":
        """Every so many voxels, about `step_mm` apart, for a quick look at a scan."""
        steps = np.maximum(np.rint(step_mm / self.grid.spacing_zyx_mm), 1).astype(int)
        voxels = np.ascontiguousarray(self.voxels_zyx[:: steps[0], :: steps[1], :: steps[2]])
        depth, height, width = voxels.shape
        return Volume(voxels, Grid((depth, height, width), self.grid.zyx_to_lps * [*steps, 1]))

    def fingerprint(self) -> str:
        """Identifies a scan by its voxels, whatever file format, number type or axis order holds them."""
        digest = hashlib.sha256()
        for plane in self.upright().voxels_zyx:
            digest.update(np.ascontiguousarray(plane, dtype="<f4").data)
        return digest.hexdigest()[:32]


def from_upright(voxels_zyx: np.ndarray, grid: Grid) -> Volume:
    """Undo `Volume.upright` for voxels that belong on `grid`."""
    order, flipped = _axes_to_upright(grid)
    return Volume(np.ascontiguousarray(np.flip(voxels_zyx, flipped).transpose(np.argsort(order))), grid)


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box | None:
    """The smallest box around the non-zero voxels, grown by `margin`; None if there are none."""
    plane = np.asarray(mask.any(axis=0))
    if not plane.any():
        return None
    profiles = (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))
    hits = [np.flatnonzero(profile) for profile in profiles]
    return tuple(
        slice(max(int(hit[0]) - margin, 0), min(int(hit[-1]) + 1 + margin, size))
        for hit, size in zip(hits, mask.shape, strict=True)
    )


def blocks(box: Box, longest_side: int) -> list[Box]:
    """The box cut into pieces of about equal size."""
    counts = [math.ceil((part.stop - part.start) / longest_side) + 1 for part in box]
    edges = [np.linspace(p.start, p.stop, n, dtype=int).tolist() for p, n in zip(box, counts, strict=True)]
    return list(product(*(map(slice, own[:-1], own[1:]) for own in edges)))


def _axes_to_upright(grid: Grid) -> tuple[tuple[int, ...], tuple[int, ...]]:
    cosines = (grid.zyx_to_lps[:3, :3] / grid.spacing_zyx_mm)[::-1]  # rows: superior, posterior, left
    order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
    return order, tuple(axis for axis in range(3) if cosines[axis, order[axis]] < 0)
