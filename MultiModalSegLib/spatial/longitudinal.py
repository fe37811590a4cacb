"""Two exams of one patient: how one lies in the other, whether they are one person's, and what changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.spatial.alignment import LEAST_AGREEMENT, registrations
from MultiModalSegLib.spatial.itk import matrix_of, transform_of
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.registration import agreement
from MultiModalSegLib.spatial.resampling import resampled

Scans = Mapping[str, MaskedScan]  # one exam's, by input, in one space

_SURE_AGREEMENT = 0.15
_LEAST_AGREEMENT_ALIKE = 0.08  # for one sequence in both exams
_GAIN_VOXELS = 21  # the side of the window over which a coil's gain counts as even
_FEWEST_VOXELS = 5000
# A difference, in standard deviations of healthy tissue: up to the first it is noise, from the second change.
_NOISE, _CHANGE = 0.15, 0.3


@dataclass(frozen=True, eq=False)
class Alignment:
    to_later: np.ndarray  # 4x4 and rigid, from the earlier exam's LPS mm to the later one's
    agreement: float
    is_one_anatomy: bool


@dataclass(frozen=True, eq=False)
class Likeness:
    """For each place in the later exam."""

    unchanged: Volume  # 1 if all its sequences look as they did, 0 if any does not
    difference: Volume  # the largest of any sequence, in standard deviations of healthy tissue; 0 if unknown


def align_exams(earlier: Scans, later: Scans) -> Alignment:
    """Register on a sequence that both have, and on others if that fails or there is none."""
    shared = [(name, name) for name in earlier if name in later]
    pairs = shared or list(product(earlier, later))
    best, matrix = -1.0, np.eye(4)
    for first, second in pairs[:2]:
        for transform in registrations(earlier[first], later[second]):
            for one, other in pairs:
                score = agreement(earlier[one], later[other].moved_onto(earlier[one], transform))
                if score > best:
                    best, matrix = score, matrix_of(transform)
                if best >= _SURE_AGREEMENT:
                    return Alignment(matrix, best, True)
    return Alignment(matrix, best, best >= (_LEAST_AGREEMENT_ALIKE if shared else LEAST_AGREEMENT))


def likeness(earlier: Scans, later: Scans, to_earlier: np.ndarray, lesions: Volume) -> Likeness:
    """`lesions` are kept out of the fit that makes the two exams' brightness and sharpness alike."""
    grid = next(iter(later.values())).scan.grid
    weight, largest = np.ones(grid.shape_zyx, np.float32), np.zeros(grid.shape_zyx, np.float32)
    for name, now in later.items():
        before = earlier[name].moved_onto(now, transform_of(to_earlier))
        both = ndimage.minimum_filter(np.minimum(before.share, now.share) > 0.9, 3, mode="constant")
        healthy = both & (resampled(lesions, now.scan.grid).voxels_zyx < 0.5)
        if np.count_nonzero(healthy) < _FEWEST_VOXELS:
            weight[:] = 0
            continue
        difference = _difference(before.scan.voxels_zyx, now.scan.voxels_zyx, both, healthy)
        share = ((_CHANGE - ndimage.maximum_filter(difference, 3)) / (_CHANGE - _NOISE)).clip(0, 1)
        share *= ndimage.maximum_filter(both, 5)  # out to the organ's outline, but not beyond either scan
        np.minimum(weight, resampled(Volume(share, now.scan.grid), grid).voxels_zyx, out=weight)
        np.maximum(largest, resampled(Volume(difference * both, now.scan.grid), grid).voxels_zyx, out=largest)
    return Likeness(Volume(weight, grid), Volume(largest, grid))


def _difference(before: np.ndarray, now: np.ndarray, both: np.ndarray, healthy: np.ndarray) -> np.ndarray:
    """What is left between two scans after gain, contrast, blur and a slight shift are allowed for."""

    def around(values: np.ndarray) -> np.ndarray:
        for _ in range(2):
            values = ndimage.uniform_filter(values, _GAIN_VOXELS, mode="constant")
        return values

    def smooth(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(values, 1.2, truncate=2.5)

    # The darkest tissue stands for zero, which a z-scored scan has lost.
    before, now = (scan - min(scan[both].min(), 0) for scan in (before, now))
    terms = [before]
    for axis in range(3):
        terms += [ndimage.correlate1d(before, kernel, axis) for kernel in ((-1, 0, 1), (1, -2, 1))]
    level = around(before * healthy)
    for _ in range(3):  # near the outline and the lesions, one pass takes out only part of a sloping gain
        now = now * level / (around(now * healthy) + 1e-6 * now.max())
    sample = np.flatnonzero(healthy)[::7]
    design = np.column_stack([*(term.ravel()[sample] for term in terms), np.ones(len(sample))])
    *weights, offset = np.linalg.lstsq(design, now.ravel()[sample], rcond=None)[0].astype(np.float32)
    rest = now - offset - sum(weight * term for weight, term in zip(weights, terms, strict=True))
    mean = smooth(rest * both) / (smooth(both.astype(np.float32)) + 1e-3)
    return np.abs(mean) / (now[healthy].std() + 1e-6 * now.max())
