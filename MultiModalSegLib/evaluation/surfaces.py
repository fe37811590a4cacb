"""Distances between the surfaces of two masks."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

SURFACE_TOLERANCE_MM = 1.0

_REACH = 3  # voxels; most surface voxels have their nearest counterpart this close, and need no tree
_ROUNDING_MM = 1e-4  # headers store a spacing of 1 mm as 1.0000001


@dataclass(frozen=True, eq=False)
class SurfaceDistances:
    """From each surface voxel of either mask to the nearest one of the other."""

    directed_mm: tuple[np.ndarray, np.ndarray]
    farthest_zyx: np.ndarray

    @property
    def hausdorff_mm(self) -> float:
        return max(float(distances.max()) for distances in self.directed_mm)

    @property
    def hausdorff95_mm(self) -> float:
        """The larger of the two directed percentiles. Pooling them would hide a small, distant piece."""
        return max(float(np.percentile(distances, 95)) for distances in self.directed_mm)

    @property
    def mean_mm(self) -> float:
        return float(np.concatenate(self.directed_mm).mean())

    @property
    def surface_dice(self) -> float:
        return float((np.concatenate(self.directed_mm) <= SURFACE_TOLERANCE_MM + _ROUNDING_MM).mean())


def surface_distances(one: np.ndarray, other: np.ndarray, spacing_zyx_mm: np.ndarray) -> SurfaceDistances:
    """Of two boolean masks, neither empty. The work grows with their box, so crop them first."""
    surfaces = _surface(one), _surface(other)
    shape = surfaces[0].shape
    points = [np.flatnonzero(surface) for surface in surfaces]
    there = _nearest_mm(points[0], surfaces[1], points[1], spacing_zyx_mm)
    back = _nearest_mm(points[1], surfaces[0], points[0], spacing_zyx_mm)
    farthest = np.concatenate(points)[np.concatenate([there, back]).argmax()]
    return SurfaceDistances((there, back), np.array(np.unravel_index(farthest, shape)) - _REACH)


def _surface(mask: np.ndarray) -> np.ndarray:
    """Voxels with a face towards the outside or the image's border, in an array padded by `_REACH`."""
    padded = np.zeros(np.add(mask.shape, 2 * _REACH), bool)
    padded[(slice(_REACH, -_REACH),) * 3] = mask
    flat = padded.ravel()
    inner = flat.copy()
    for step in padded.strides:
        inner[step:] &= flat[:-step]
        inner[:-step] &= flat[step:]
    flat ^= inner
    return padded


def _nearest_mm(
    points: np.ndarray, surface: np.ndarray, targets: np.ndarray, spacing_zyx_mm: np.ndarray
) -> np.ndarray:
    """`points` and `targets` are flat indices; `targets` are those of `surface`."""
    distances = np.empty(len(points))
    waiting, flat = np.arange(len(points)), surface.ravel()
    for distance_mm, offsets in _shells(tuple(spacing_zyx_mm)):
        found = np.zeros(len(points), bool)
        for step in offsets @ surface.strides:
            found |= flat.take(points + step)
        distances[waiting[found]] = distance_mm
        waiting, points = waiting[~found], points[~found]
        if not len(points):
            return distances
    from scipy.spatial import KDTree

    def in_mm(indices: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(indices, surface.shape)) * spacing_zyx_mm

    tree = KDTree(in_mm(targets), leafsize=32, balanced_tree=False, compact_nodes=False)
    distances[waiting] = tree.query(in_mm(points))[0]
    return distances


@lru_cache(maxsize=8)
def _shells(spacing_zyx_mm: tuple[float, ...]) -> list[tuple[float, np.ndarray]]:
    """Offsets grouped by rising length, as far out as none beyond `_REACH` can be shorter."""
    offsets = np.array(list(product(range(-_REACH, _REACH + 1), repeat=3)))
    lengths = np.linalg.norm(offsets * spacing_zyx_mm, axis=1).round(9)
    near = np.unique(lengths[lengths <= (_REACH + 1) * min(spacing_zyx_mm)])
    return [(float(length), offsets[lengths == length]) for length in near]
