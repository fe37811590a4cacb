"""Intensity scaling. A method looks at the whole scan once and returns a function for any slab of it.

That function may overwrite the slab.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.messages import require
from MultiModalSegLib.models.spec import NYUL_PERCENTILES, Normalisation

Scaler = Callable[[Tensor], Tensor]
_MOST_SAMPLES = 9_000_000  # a BraTS scan is measured whole


def fit_scaler(voxels_zyx: np.ndarray, background: float, settings: Normalisation) -> Scaler:
    stride = int(np.ceil((voxels_zyx.size / _MOST_SAMPLES) ** (1 / 3)))
    sample = voxels_zyx[::stride, ::stride, ::stride]
    return _METHODS[settings.method](sample, background, settings)


def _zscore(sample: np.ndarray, background: float, settings: Normalisation) -> Scaler:
    """Mean 0 and variance 1 over the foreground; the background becomes 0."""
    mean, deviation = _moments(_tissue(sample, background))
    return lambda slab: (slab - mean).div_(deviation).mul_(slab != background)


def _zscore_all(sample: np.ndarray, background: float, settings: Normalisation) -> Scaler:
    """Mean 0 and variance 1 over the whole scan, background included."""
    mean, deviation = _moments(sample)
    return lambda slab: (slab - mean) / deviation


def _nyul(sample: np.ndarray, background: float, settings: Normalisation) -> Scaler:
    """As a z-score, after bending the foreground's histogram onto the model's landmarks."""
    require(
        settings.landmarks, "The model lacks its histogram landmarks.", "Copy it again, or train it again."
    )
    tissue = _tissue(sample, background)
    own = landmarks_of(tissue)
    mean, deviation = _moments(standardised(torch.from_numpy(tissue), own, settings.landmarks).numpy())
    whitened = [(landmark - mean) / deviation for landmark in settings.landmarks]
    return lambda slab: standardised(slab, own, whitened).mul_(slab != background)


def _window(sample: np.ndarray, background: float, settings: Normalisation) -> Scaler:
    """Fixed intensities, as for CT, are mapped to `scale_to`; what lies beyond them is clipped."""
    assert settings.limits
    return _linear(*settings.limits, settings.scale_to)


def _percentiles(sample: np.ndarray, background: float, settings: Normalisation) -> Scaler:
    """As a window, between two percentiles of the scan."""
    assert settings.limits
    low, high = np.percentile(sample, settings.limits)
    return _linear(float(low), float(high), settings.scale_to)


def _tissue(sample: np.ndarray, background: float) -> np.ndarray:
    return sample[sample != sample.dtype.type(background)].astype(np.float32, copy=False)


def _moments(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean(dtype=np.float64)), float(values.std(dtype=np.float64)) or 1.0


def _linear(low: float, high: float, scale_to: tuple[float, float]) -> Scaler:
    gain = (scale_to[1] - scale_to[0]) / ((high - low) or 1.0)
    return lambda slab: slab.clamp_(low, high).sub_(low).mul_(gain).add_(scale_to[0])


_METHODS = {
    "zscore": _zscore,
    "zscore_all": _zscore_all,
    "window": _window,
    "percentiles": _percentiles,
    "nyul": _nyul,
}


def landmarks_of(tissue: np.ndarray) -> np.ndarray:
    return np.percentile(tissue, NYUL_PERCENTILES)


def standard_landmarks(scans: Sequence[np.ndarray]) -> tuple[float, ...]:
    """The mean of the scans' landmarks, after stretching each scan's from 0 to 100."""
    stretched = [100 * (own - own[0]) / ((own[-1] - own[0]) or 1) for own in scans]
    return tuple(np.mean(stretched, axis=0).round(4).tolist())


def standardised(values: Tensor, own: np.ndarray, standard: Sequence[float]) -> Tensor:
    """Piecewise linear from a scan's `own` landmarks to the standard ones; the end pieces run on."""
    knots, which = np.unique(own, return_inverse=True)  # coarsely quantised scans have equal landmarks
    if len(knots) < 2:
        return values.clone()
    targets = np.bincount(which, standard) / np.bincount(which)
    start, level, slope = (
        torch.from_numpy(array).to(values) for array in (knots, targets, np.diff(targets) / np.diff(knots))
    )
    piece = torch.bucketize(values, start[1:-1])
    return (values - start[piece]).mul_(slope[piece]).add_(level[piece])
