"""Scoring a network in training on the cases set aside to pick its best weights."""

from collections.abc import Sequence

import numpy as np
import torch

from MultiModalSegLib.evaluation.overlap import dice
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
    images = torch.from_numpy(np.array(example.images, np.float32))
    logits, _ = run_network(network.eval(), images, example.stream, device, SILENT)
    network.to(device)  # it may have fallen back to the CPU
    frame = tuple(Axis(0, 1, size) for size in example.codes.shape)
    return Probabilities.from_logits(logits, frame, recipe.task, recipe.outputs)


def mean_dice(network: Network, examples: Sequence[Example], recipe: Recipe, device: torch.device) -> float:
    """Over the cases, and in each over the structures that its labels settle."""
    scores = []
    for example in examples:
        labels = predict_example(network, example, recipe, device).labels()
        exact = example.allowed.sum(axis=1) == 1
        for column, structure in enumerate(recipe.task.structures, start=1):
            rows = example.allowed[:, column]
            if exact[rows].all():
                scores.append(dice(labels == structure.value, rows[example.codes]))
    return float(np.mean(scores)) if scores else 0.0
