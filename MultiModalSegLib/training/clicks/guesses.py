"""Realistic wrong labels: what a segmenting model makes of its cases when it is hindered.

A model errs little on the cases that it was trained on, so it sees them shrunk, and with scans left out.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.models.spec import ModelSpec
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.tensors import resample
from MultiModalSegLib.training.clicks.simulation import possible_classes
from MultiModalSegLib.training.data.examples import Example
from MultiModalSegLib.training.recipe import Recipe

_SHRINKING = (1.15, 1.8)  # the voxel size that the network is given, over the one that it knows
_DROPPING = 0.35  # the chance that a scan is left out, at full hindrance
_BIAS = 1.0  # the deviation of the offset on each channel's logits, at full hindrance
_MOST_POINTS = 500


@torch.inference_mode()
def hindered_guess(
    example: Example,
    recipe: Recipe,
    spec: ModelSpec,
    network: Network,
    hindrance: float,
    rng: np.random.Generator,
    device: torch.device,
) -> np.ndarray:
    """The class of each voxel, with 0 for the background. `hindrance` runs from 0 to 1."""
    task = recipe.task
    grid = Grid.upright(example.codes.shape, recipe.preprocessing.spacing_mm or (1, 1, 1))
    shrinking = np.interp(hindrance, (0, 1), _SHRINKING) * rng.uniform(0.9, 1.1, 3)
    coarse = grid.rescaled(shrinking * (spec.preprocessing.spacing_mm or grid.spacing_zyx_mm))
    images = torch.from_numpy(np.asarray(example.images, np.float32))
    kept = torch.from_numpy(rng.random(len(images)) >= _DROPPING * hindrance)
    if images[kept].any():
        images[~kept] = 0
    logits, _ = run_network(
        network.to(device), resample(images, grid, coarse), example.stream, device, SILENT
    )
    offsets = torch.from_numpy(rng.normal(0, _BIAS * hindrance, (len(logits), 1, 1, 1))).float()
    logits = resample(logits.cpu().float(), coarse, grid) + offsets
    labels = Probabilities.from_logits(logits, grid, task, spec.outputs).labels()
    classes = np.zeros(labels.shape, np.uint16)
    for index, structure in enumerate(task.structures, 1):
        classes[labels == structure.value] = index
    return classes


def with_guess(example: Example, guess: np.ndarray, classes: int) -> Example:
    """Each code becomes `code * classes + guess`, so that the guess is cut and turned with the labels."""
    codes = np.asarray(example.codes, np.int16) * classes + guess.astype(np.int16)
    allowed = example.allowed.repeat(classes, axis=0)
    points = {code * classes: voxels for code, voxels in example.points.items()}
    # Patches are also placed on the thick mistakes, which may lie far from every structure.
    rows = np.arange(len(allowed))
    is_wrong = ~possible_classes(torch.from_numpy(allowed)).numpy()[rows, rows % classes]
    thick = np.argwhere(ndimage.minimum_filter(is_wrong[codes], 2))
    if len(thick):
        points[0] = thick[:: len(thick) // _MOST_POINTS + 1]
    return replace(example, codes=codes, allowed=allowed, points=points)
