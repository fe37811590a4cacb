"""Painting a bright-blood MR look-alike from a fully labelled CT patch.

These pictures teach the MR stream the structures that the MR data sets leave unlabelled.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.training.recipe import Synthesis
from MultiModalSegLib.training.sampling.augmentations import blurred, gaussian_noise, smooth_field
from MultiModalSegLib.training.sampling.patches import Patch

_CURVE_STEPS = 64


def synthesise(patch: Patch, settings: Synthesis, task: Task, rng: np.random.Generator) -> Patch:
    """The source's intensities run from 0 (fat and lung) to 1 (dense bone)."""
    scan, codes = patch.images[0], patch.codes.flatten().long()
    rows = len(patch.allowed)
    averages = torch.bincount(codes, scan.flatten(), rows) / torch.bincount(codes, minlength=rows).clamp(
        min=1
    )
    names = [task.structure_names[row[1:-1].argmax()] if row[1:-1].any() else "" for row in patch.allowed]
    level = rng.random()  # blood is about as bright in one chamber as in the next
    brightness = np.zeros(rows)
    for code, name in enumerate(names):
        if name in settings.brightness:
            low, high = settings.brightness[name]
            brightness[code] = low + (high - low) * (0.6 * level + 0.4 * rng.random())

    # Inside a structure, some of the scan's own texture stays: trabeculae, papillary muscles and valves.
    texture = rng.uniform(0, 0.7) * (averages / averages.max().clamp(min=0.05)) ** 2
    slope = torch.from_numpy(brightness).to(scan) * texture / averages.clamp(min=0.05)
    offset = torch.from_numpy(brightness).to(scan) * (1 - texture)
    inside = (offset[codes] + slope[codes] * scan.flatten()).view_as(scan)
    outside = _surroundings(scan, max(float(averages.max()), 0.3), max(brightness.max(), 0.6), rng)
    painted = torch.where(inside > 0, inside, outside) * smooth_field(scan, 9, 0.1, rng).exp_()
    painted = blurred(painted, rng.uniform(0.4, 0.9))
    painted = painted.add_(gaussian_noise(scan, rng), alpha=rng.uniform(0.005, 0.04)).abs_().clamp_(max=1)
    return replace(patch, images=painted[None], inputs=(settings.target,))


def _surroundings(scan: Tensor, blood: float, brightest: float, rng: np.random.Generator) -> Tensor:
    """A random curve on which unlabelled vessels come out as bright as the heart's blood."""
    soft_tissue = rng.uniform(0.12, 0.45)
    knots = (0, 0.05, 0.14, 0.85 * blood, 1.2 * blood, 1.2 * blood + 0.3)
    values = (
        rng.uniform(0, 0.12),
        soft_tissue,
        soft_tissue * rng.uniform(0.8, 1.4),
        brightest,
        brightest,
        0.1,
    )
    curve = torch.from_numpy(np.interp(np.linspace(0, 1, _CURVE_STEPS + 1), knots, values)).to(scan)
    painted = curve[(scan.clamp(0, 1) * _CURVE_STEPS).round_().long()]
    # Fat and lung are both 0 in the source. Fat lies close to other tissue, and is bright unless suppressed.
    fat = (blurred((scan > 0.02).float(), 2.5) * 4).clamp_(max=1) * (1 - scan / 0.05).clamp_(min=0)
    return painted.add_(fat, alpha=0.8 * rng.random() ** 3)
