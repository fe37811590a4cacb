"""Scoring a network in training on prepared cases."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.training.data.examples import Example
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs.pictures import save_curves, save_overlay

_CURVES_SECONDS = 120  # they are also drawn when the run ends
_VALIDATIONS = 25  # in a short run; a long one is also validated every few minutes
_LONGEST_GAP_SECONDS = 300
_TIME_SHARE = 0.05


def predict_example(
    network: Network, example: Example, recipe: Recipe, device: torch.device
) -> Probabilities:
    images = torch.from_numpy(np.asarray(example.images, np.float32))
    logits, _ = run_network(network.eval(), images, example.stream, device, SILENT)
    network.to(device)  # it may have fallen back to the CPU
    return Probabilities.from_logits(
        logits.cpu(), Grid.upright(example.codes.shape), recipe.task, recipe.outputs
    )


def structure_dices(labels: np.ndarray, example: Example, task: Task) -> list[float]:
    """Return the Dice of each structure that the example's labels settle."""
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


class Monitor:
    """Validates for the live curves and overlay, as often as a small share of the run's time allows."""

    def __init__(
        self, examples: Sequence[Example], recipe: Recipe, device: torch.device, run_folder: Path
    ) -> None:
        self._examples, self._recipe, self._device, self._folder = examples, recipe, device, run_folder
        self._done, self._ended = 0.0, time.monotonic()
        self._drawn = self._ended
        self.seconds = 0.0  # that the last validation took

    def is_due(self, done: float) -> bool:
        gap = time.monotonic() - self._ended
        wanted = done - self._done >= 1 / _VALIDATIONS or gap > _LONGEST_GAP_SECONDS
        return wanted and gap * _TIME_SHARE >= self.seconds

    def validate(self, network: Network, step: int, done: float) -> float | None:
        """The mean Dice, if any structure can be scored."""
        started, scores = time.monotonic(), []
        for index, example in enumerate(self._examples):
            labels = predict_example(network, example, self._recipe, self._device).labels()
            scores += structure_dices(labels, example, self._recipe.task)
            if index == 0:
                save_overlay(self._folder, example, labels, self._recipe, f"A held-out case at step {step}")
        if started - self._drawn > _CURVES_SECONDS:
            save_curves(self._folder)
            self._drawn = started
        self._done, self._ended = done, time.monotonic()
        self.seconds = self._ended - started
        return fmean(scores) if scores else None
