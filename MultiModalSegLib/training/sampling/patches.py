"""Cutting a flipped, rotated and scaled patch out of an example."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.training.data.examples import Example
from MultiModalSegLib.training.recipe import Sampling

_BEND_KNOTS = 4


@dataclass(frozen=True, eq=False)
class Patch:
    """As an `Example`, but on the device. Images and codes include the network's context."""

    images: Tensor
    codes: Tensor
    allowed: np.ndarray
    inputs: tuple[str, ...]

    def may_be_structure(self) -> Tensor:
        rows = torch.from_numpy(self.allowed[:, 1:-1].any(axis=1)).to(self.codes.device)
        return rows[self.codes.long()]


def cut_patch(
    example: Example,
    settings: Sampling,
    context: int,
    spacing_mm: np.ndarray,
    rng: np.random.Generator,
    device: torch.device,
    stack: bool = False,
) -> Patch:
    """The slices of a `stack` are never mixed, and each is drawn about as often."""
    size = np.array(settings.patch) + 2 * context
    centre = _centre(example, settings, rng)
    matrix = _rotation_and_scale(settings, rng) * spacing_mm / spacing_mm[:, None]
    if stack:
        depth, margin = example.codes.shape[0], min(size[0], example.codes.shape[0]) // 2
        centre[0] = np.clip(rng.integers(depth), margin, depth - 1 - margin)
        matrix[0] = matrix[:, 0] = (1, 0, 0)
    bend = _bend(settings.bend_voxels, size, rng, device) if settings.bend_voxels else None
    if bend is None and np.allclose(matrix, np.eye(3)):
        images, codes = _crop(example, centre - size // 2, size, device)
    else:
        reach = np.ceil(np.abs(matrix) @ size).astype(int) + 2
        reach[1:] += 0 if bend is None else 2 * math.ceil(bend.abs().max())
        low = (centre - reach // 2).clip(0, np.array(example.codes.shape) - 1)
        extent = (centre - reach // 2 + reach).clip(low + 1, example.codes.shape) - low
        images, codes = _crop(example, low, extent, device)
        images, codes = _warp(images, codes, matrix, centre - low, size, bend)
    flipped = ["zyx".index(axis) - 3 for axis in settings.flip_axes if rng.random() < 0.5]
    if flipped:
        images, codes = images.flip(flipped), codes.flip(flipped)
    return Patch(images, codes, example.allowed, example.inputs)


def _centre(example: Example, settings: Sampling, rng: np.random.Generator) -> np.ndarray:
    shape, patch = np.array(example.codes.shape), np.array(settings.patch)
    if example.points and rng.random() < settings.on_structure:
        points = example.points[rng.choice(list(example.points))]
        centre = rng.choice(points) + rng.uniform(-1, 1, 3) * settings.jitter * patch
    else:
        centre = rng.uniform(0, shape)
    margin = np.minimum(patch * 0.35, shape / 2)  # patches overhang a little, as padded scans do
    return centre.clip(margin, shape - margin).astype(int)


def _rotation_and_scale(settings: Sampling, rng: np.random.Generator) -> np.ndarray:
    degrees = (
        rng.uniform(-1, 1, 3) * settings.rotation_degrees * (rng.random(3) < settings.rotation_probability)
    )
    scale = np.exp(rng.uniform(*np.log(settings.scale))) if rng.random() < settings.scale_probability else 1
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() / scale


def _bend(most_voxels: float, size: np.ndarray, rng: np.random.Generator, device: torch.device) -> Tensor:
    """A displacement (y, x, 3) in voxels along x, y and z, which is alike in all slices and 0 along z."""
    knots = rng.normal(0, rng.uniform(0, most_voxels), (1, 2, _BEND_KNOTS, _BEND_KNOTS))
    field = functional.interpolate(
        torch.tensor(knots, dtype=torch.float32, device=device), size[1:].tolist(), mode="bicubic"
    )
    return functional.pad(field[0].permute(1, 2, 0), (0, 1))


def _crop(example: Example, low: np.ndarray, size: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
    start, stop = low.clip(0), np.minimum(low + size, example.codes.shape)
    inside = tuple(map(slice, start, stop))
    padding = np.stack([start - low, low + size - stop], axis=1)[::-1].ravel().tolist()
    images = torch.from_numpy(np.ascontiguousarray(example.images[:, *inside])).to(device).float()
    codes = torch.from_numpy(np.array(example.codes[inside], np.int16)).to(device)
    return (
        (functional.pad(images, padding), functional.pad(codes, padding)) if any(padding) else (images, codes)
    )


def _warp(
    images: Tensor,
    codes: Tensor,
    matrix: np.ndarray,
    centre: np.ndarray,
    size: np.ndarray,
    bend: Tensor | None,
) -> tuple[Tensor, Tensor]:
    extent = np.array(codes.shape)
    # grid_sample wants x, y, z from -1 to 1. Adding three rows is much cheaper than affine_grid's product.
    steps = torch.tensor((2 * matrix / extent[:, None])[::-1].T.copy()).to(images)
    origin = torch.tensor(((2 * centre + 1) / extent - 1)[::-1].copy()).to(images)
    z, y, x = (
        (torch.arange(n, device=images.device) - n // 2)[:, None] * steps[i] for i, n in enumerate(size)
    )
    grid = ((z[:, None] + y + origin).repeat(1, 1, len(x)) + x.flatten()).view(*size, 3)
    if bend is not None:
        grid += bend * torch.tensor(2 / extent[::-1]).to(images)
    return _sampled(images, grid, "bilinear"), _sampled(codes[None].float(), grid, "nearest")[0].to(
        codes.dtype
    )


def _sampled(values: Tensor, grid: Tensor, mode: str) -> Tensor:
    """On a CPU, grid_sample shares out only a batch among its threads, so slabs are made into one."""
    slabs = math.gcd(len(grid), torch.get_num_threads())
    batch = values.expand(slabs, *values.shape)
    sampled = functional.grid_sample(batch, grid.unflatten(0, (slabs, -1)), mode, align_corners=False)
    return sampled.transpose(0, 1).flatten(1, 2)
