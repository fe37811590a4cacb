"""Histogram standardisation (Nyul et al. 2000): bend a scan's intensities onto standard landmarks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.models.spec import NYUL_PERCENTILES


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
