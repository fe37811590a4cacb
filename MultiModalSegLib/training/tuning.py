"""Scoring a network in training on prepared cases."""

from collections.abc import Sequence

import numpy as np
import torch

from MultiModalSegLib.evaluation.overlap import dice
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.inference.frames import Axis
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.reporting import SILENT
from MultiModalSegLib.training.examples import Example
from MultiModalSegLib.training.recipe import Recipe


def predict_example(
    network: Network, example: Example, recipe: Recipe, device: torch.device
) -> Probabilities:
    images = torch.from_numpy(np.asarray(example.images, np.float32))
    logits, _ = run_network(network.eval(), images, example.stream, device, SILENT)
    network.to(device)  # it may have fallen back to the CPU
    frame = tuple(Axis(0, 1, size) for size in example.codes.shape)
    return Probabilities.from_logits(logits.cpu(), frame, recipe.task, recipe.outputs)


def structure_dices(labels: np.ndarray, example: Example, task: Task) -> list[float]:
    """For each structure that the example's labels settle."""
    exact, codes = example.allowed.sum(axis=1) == 1, np.asarray(example.codes)
    return [
        dice(labels == structure.value, rows[codes])
        for structure, rows in zip(task.structures, example.allowed.T[1:-1], strict=True)
        if exact[rows].all()
    ]


def mean_dice(network: Network, examples: Sequence[Example], recipe: Recipe, device: torch.device) -> float:
    scores = []
    for example in examples:
        labels = predict_example(network, example, recipe, device).labels()
        scores += structure_dices(labels, example, recipe.task)
    return float(np.mean(scores)) if scores else 0.0
