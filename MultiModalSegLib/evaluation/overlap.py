"""Scores that count voxels."""

import numpy as np


def dice(predicted: np.ndarray, reference: np.ndarray) -> float:
    """Of two boolean masks; 1 where both are empty."""
    sizes = np.count_nonzero(predicted) + np.count_nonzero(reference)
    return float(2 * np.count_nonzero(predicted & reference) / sizes) if sizes else 1.0
