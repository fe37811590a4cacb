"""Taking the coil's smooth gain out of a scan that has a plain background, such as a stripped brain.

The field is the exponential of a quadratic. It is fitted to the commonest tissue, so a lesion or a
ventricle hardly pulls on it, and it is too stiff to flatten either. It can still mistake anatomy for gain,
such as white matter inside a ring of cortex. So a field is dropped if it blurs the histogram's peaks, which
taking out a true one sharpens.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

_SAMPLES = 40_000  # of the whole box
_LEAST_SAMPLES = 500  # of tissue; fewer say nothing about a field
# Tissue counts while its log intensity lies about this near the field. The fit narrows in step by step.
_WIDTHS = (0.6, 0.4, 0.3, 0.25, 0.2, 0.2, 0.2)
_TERMS = tuple(combinations_with_replacement(range(4), 2))  # products of two of z, y, x and 1
_RIDGE = 1e-6
_MOST_BLURRING = 0.03  # the gain in the histogram's entropy at which a field is taken for anatomy


def without_bias_field(voxels_zyx: np.ndarray, background: float) -> np.ndarray:
    """The scan in float32, in arbitrary units, with its background at 0."""
    axes = [np.linspace(-1, 1, side, dtype=np.float32) for side in voxels_zyx.shape]
    stride = math.ceil((voxels_zyx.size / _SAMPLES) ** (1 / 3))
    sample = voxels_zyx[::stride, ::stride, ::stride]
    inside = sample != sample.dtype.type(background)
    tissue = sample[inside].astype(np.float64)
    # A scan that was z-scored within its mask has lost its zero. Its darkest tissue stands in for that.
    zero = min(background, float(np.percentile(tissue, 0.1))) if len(tissue) else background
    corrected = voxels_zyx.astype(np.float32) - np.float32(zero)
    if zero != background:
        corrected *= voxels_zyx != voxels_zyx.dtype.type(background)
    bright = tissue > zero
    if bright.sum() < _LEAST_SAMPLES:
        return corrected
    places = [axis[::stride][index[bright]] for axis, index in zip(axes, np.nonzero(inside), strict=True)]
    weights = _fit(np.array([*places, np.ones_like(places[0])], np.float64), np.log(tissue[bright] - zero))
    # No term holds all three axes, so the field is a product of planes, and needs no volume of its own.
    factors = [*np.ix_(*axes), np.ones((1, 1, 1), np.float32)]
    planes = [np.zeros((1, 1, 1), np.float32)] * 3
    for (first, second), weight in zip(_TERMS, weights, strict=True):
        across = min({0, 1, 2} - {first, second})
        planes[across] = planes[across] - np.float32(weight) * factors[first] * factors[second]
    for plane in planes:
        corrected *= np.exp(plane)
    return corrected


def _fit(places: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """The weight of each term, by iteratively reweighted least squares. None but the level, for anatomy."""
    terms = np.array([places[first] * places[second] for first, second in _TERMS])
    level = np.median(logs)
    ridge = _RIDGE * len(logs) * np.eye(len(terms))
    weights = np.linalg.solve(terms @ terms.T + ridge, terms @ (logs - level))
    for width in _WIDTHS:
        counted = terms * np.exp(-0.5 * np.square((logs - level - weights @ terms) / width))
        weights = np.linalg.solve(counted @ terms.T + ridge, counted @ (logs - level))
    if _entropy(logs - weights @ terms) > _entropy(logs) + _MOST_BLURRING:
        weights[:] = 0
    weights[-1] += level
    return weights


def _entropy(logs: np.ndarray) -> float:
    """Of a histogram that is smoothed over about 3%, so that the steps of an 8-bit scan make no peaks."""
    counts = np.convolve(np.bincount(((logs - logs.min()) / 0.01).astype(int)), np.hanning(15))
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))
