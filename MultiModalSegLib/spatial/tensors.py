"""Resampling tensors on their own device, between grids whose axes point the same ways."""

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.spatial.grids import index_map


def resample(values: Tensor, source: Grid, target: Grid) -> Tensor:
    """Resample the last three dimensions linearly, averaging where they shrink. Edges repeat outwards."""
    matrix = index_map(target, source)
    for dim in np.argsort(np.divide(target.shape_zyx, source.shape_zyx), kind="stable"):  # shrink first
        step, size = matrix[dim, dim], source.shape_zyx[dim]
        centres = matrix[dim, 3] + step * np.arange(target.shape_zyx[dim])
        if len(centres) == size and np.abs(centres - np.arange(size)).max() < 1e-8:
            continue
        # The overlap of each source voxel with the target voxel; for targets no larger, a linear blend.
        distance = np.abs(centres.clip(0, size - 1)[:, None] - np.arange(size))
        overlaps = ((1 + max(step, 1)) / 2 - distance).clip(0, 1)
        overlaps[overlaps < 1e-8] = 0
        weights = torch.from_numpy(overlaps / overlaps.sum(axis=1, keepdims=True)).to(values)
        if dim == 0:
            values = (weights @ values.flatten(-2)).unflatten(-1, values.shape[-2:])
        else:
            values = weights @ values if dim == 1 else values @ weights.T
    return values


def resample_codes(codes: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Give each new voxel the value that fills most of it, which is smoother than the nearest one."""
    if source.matches(target):
        return codes
    result = np.zeros(target.shape_zyx, codes.dtype)
    best = np.zeros(result.shape, np.float32)
    for code in np.unique(codes):
        share = resample(torch.from_numpy(codes == code).float(), source, target).numpy()
        result[share > best] = code
        np.maximum(best, share, out=best)
    return result
