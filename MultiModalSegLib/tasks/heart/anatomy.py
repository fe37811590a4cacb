"""How the sizes, places and neighbours of a heart's structures go together.

The statistics in anatomy.json come from labelled hearts, by recipes/fit_heart_anatomy.py. They know nothing
of any network, so they hold for every model of the task.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume, bounding_box

STATISTICS_FILE = Path(__file__).with_name("anatomy.json")
VALUES = {structure.name: structure.value for structure in builtin_task("heart").structures}
_VESSELS = ("AA", "PA")
_SAMPLES_ACROSS = 50
_LEAST_SHARE = 0.004  # of the heart; less of a structure counts as none
_MOST_DEVIATIONS = 5  # so that no single feature decides


@dataclass(frozen=True, eq=False)
class Heart:
    """Measurements of a label map. Directions are those of its array, which is how a network sees it."""

    ml: dict[str, float]  # of each structure that was looked for
    centres_zyx_mm: dict[str, np.ndarray]  # of each that was found
    features: dict[str, float]  # unchanged by the heart's size
    is_cut: bool  # the edge of the scan runs through a chamber


def measured(labels: Volume, structures: Collection[str]) -> Heart:
    """Measure the given structures in an upright label map."""
    voxels = labels.voxels_zyx
    faces = np.concatenate([voxels.take([0, -1], axis).ravel() for axis in range(3)])
    is_cut = bool(np.isin(faces, [VALUES[name] for name in structures if name not in _VESSELS]).any())
    inner = labels.cropped(bounding_box(voxels))
    inner = inner.sampled(max(inner.grid.spacing_zyx_mm * inner.grid.shape_zyx) / _SAMPLES_ACROSS)
    places = {
        name: np.argwhere(inner.voxels_zyx == value) * inner.grid.spacing_zyx_mm
        for name, value in VALUES.items()
        if name in structures
    }
    ml = {name: len(own) * inner.grid.voxel_ml for name, own in places.items()}
    least_ml = max(_LEAST_SHARE * sum(ml.values()), 0.1)
    centres = {name: own.mean(axis=0) for name, own in places.items() if ml[name] > least_ml}
    contact_mm2, features = _contact_mm2(inner), {}
    for name in centres:
        surface_mm = np.sqrt(contact_mm2[VALUES[name]].sum())
        features[f"{name} surface"] = np.log(surface_mm / np.cbrt(1000 * ml[name]))
    for one, other in combinations(ml, 2):
        pair, size_mm = f"{one} {other}", np.cbrt(1000 * (ml[one] + ml[other] + least_ml))
        features[f"{pair} ratio"] = np.log(max(ml[one], least_ml) / max(ml[other], least_ml))
        features[f"{pair} contact"] = np.sqrt(contact_mm2[VALUES[one], VALUES[other]]) / size_mm
        if one in centres and other in centres:
            for axis, offset_mm in zip("zyx", centres[other] - centres[one], strict=True):
                features[f"{pair} {axis}"] = offset_mm / size_mm
    return Heart(ml, centres, {name: float(value) for name, value in features.items()}, is_cut)


def _contact_mm2(labels: Volume) -> np.ndarray:
    """The area that each label value shares with each other one."""
    count = max(VALUES.values()) + 1
    padded, areas = np.pad(labels.voxels_zyx, 1).astype(int), np.zeros((count, count))
    for axis, step_mm in enumerate(labels.grid.spacing_zyx_mm):
        along = np.moveaxis(padded, axis, 0)
        faces = np.bincount((along[:-1] * count + along[1:]).ravel(), minlength=count**2)
        areas += faces.reshape(count, count) * 1000 * labels.grid.voxel_ml / step_mm
    np.fill_diagonal(areas, 0)
    return areas + areas.T


@dataclass(frozen=True)
class Population:
    hearts: int
    ml: Mapping[str, float]  # the mean of each structure
    features: Mapping[str, tuple[float, float]]  # the mean and the standard deviation of each

    def misfit(self, heart: Heart) -> float:
        """The root mean square of the heart's features, in standard deviations. About 1 for a member."""
        known = [
            (heart.features[name], *own) for name, own in self.features.items() if name in heart.features
        ]
        deviations = [min(abs(value - mean) / spread, _MOST_DEVIATIONS) for value, mean, spread in known]
        return float(np.sqrt(np.mean(np.square(deviations)))) if deviations else _MOST_DEVIATIONS


@cache
def populations() -> dict[str, Population]:
    """Usual hearts, the same cut off by the scan's edge, and hearts with congenital disease."""
    return {name: Population(**own) for name, own in json.loads(STATISTICS_FILE.read_bytes()).items()}
