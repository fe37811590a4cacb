"""Crops and rescalings of a scan's upright grid, and resampling between them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.volume import Box, Grid


@dataclass(frozen=True)
class Axis:
    """`size` voxels, each `step` scan voxels long; the first begins at edge `start` of the scan."""

    start: float
    step: float
    size: int


Frame = tuple[Axis, ...]  # z, y, x


def frame_of(box: Box) -> Frame:
    return tuple(Axis(part.start, 1, part.stop - part.start) for part in box)


def rescaled(frame: Frame, steps: np.ndarray) -> Frame:
    """The same extent, in voxels as near as possible to `steps` scan voxels long."""
    sizes = [max(round(axis.size * axis.step / step), 1) for axis, step in zip(frame, steps, strict=True)]
    return tuple(Axis(a.start, a.size * a.step / size, size) for a, size in zip(frame, sizes, strict=True))


def scan_voxels_in_one(frame: Frame) -> float:
    return math.prod(axis.step for axis in frame)


def within(frame: Frame, box: Box) -> Frame:
    return tuple(
        Axis(axis.start + axis.step * part.start, axis.step, part.stop - part.start)
        for axis, part in zip(frame, box, strict=True)
    )


def carried(frame: Frame, source: Grid, target: Grid) -> Frame:
    """A frame on `source` as one on `target`, whose axes point the same ways."""
    if source.matches(target):
        return frame
    indices = np.linalg.solve(target.zyx_to_lps, source.zyx_to_lps)
    return tuple(
        Axis(scale * (axis.start - 0.5) + shift + 0.5, scale * axis.step, axis.size)
        for axis, scale, shift in zip(
            frame, np.diag(indices)[:3].tolist(), indices[:3, 3].tolist(), strict=True
        )
    )


def covering_box(frame: Frame) -> Box:
    """The scan voxels whose centres lie in the frame."""
    return tuple(slice(round(axis.start), round(axis.start + axis.step * axis.size)) for axis in frame)


def sources_of(target: Frame, source: Frame) -> Box:
    """The voxels of `source` that `resample` draws on for `target`; never none."""
    box = []
    for wanted, own in zip(target, source, strict=True):
        first, last = ((wanted.start + n * wanted.step - own.start) / own.step for n in (0, wanted.size))
        start = min(max(math.floor(first - 0.5), 0), own.size - 1)
        box.append(slice(start, min(max(math.ceil(last + 0.5), start + 1), own.size)))
    return tuple(box)


def resample(values: Tensor, source: Frame, target: Frame) -> Tensor:
    """Linear resampling of the last three dimensions, averaging where it shrinks; edges repeat outwards."""
    for dim in sorted(range(3), key=lambda dim: target[dim].size / source[dim].size):  # shrink first
        if source[dim] != target[dim]:
            weights = _weights(source[dim], target[dim]).to(values)
            if dim == 0:
                values = (weights @ values.flatten(-2)).unflatten(-1, values.shape[-2:])
            else:
                values = weights @ values if dim == 1 else values @ weights.T
    return values


def resample_codes(codes: np.ndarray, source: Frame, target: Frame) -> np.ndarray:
    """The value that fills most of each new voxel, which is smoother than the nearest neighbour's."""
    if source == target:
        return codes
    result = np.zeros([axis.size for axis in target], codes.dtype)
    best = np.zeros(result.shape, np.float32)
    for code in np.unique(codes):
        share = resample(torch.from_numpy(codes == code).float(), source, target).numpy()
        result[share > best] = code
        np.maximum(best, share, out=best)
    return result


def _weights(source: Axis, target: Axis) -> Tensor:
    centres = (target.start + (np.arange(target.size) + 0.5) * target.step - source.start) / source.step - 0.5
    distance = np.abs(centres.clip(0, source.size - 1)[:, None] - np.arange(source.size))
    # The overlap of each source voxel with the target voxel; for targets no larger, a linear blend.
    weights = ((1 + max(target.step / source.step, 1)) / 2 - distance).clip(0, 1)
    return torch.from_numpy(weights / weights.sum(axis=1, keepdims=True))
