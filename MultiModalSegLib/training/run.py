"""What a training run is given, whichever trainer carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.training.datasets import LabelledCase
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.splits import FoldPatients

PREPARING = 0.02  # the share of the progress bar before the first step


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    cases: Sequence[LabelledCase]  # all but the validation cases; those without labels are negatives
    folds: Sequence[FoldPatients]
    folder: Path
    minutes: float | None
    device: torch.device

    @property
    def training_cases(self) -> list[LabelledCase]:
        """The labelled cases that train at least one fold."""
        patients = {patient for fold in self.folds for patient in fold.training}
        return [item for item in self.cases if item.case.labels and item.patient in patients]

    @property
    def seconds_per_fold(self) -> float | None:
        return self.minutes * 60 / len(self.folds) if self.minutes else None

    def fold_folder(self, number: int) -> Path:
        return self.folder / f"fold{number}"

    def fold_reporter(self, number: int, whole: Reporter) -> Reporter:
        start, end = (PREPARING + (1 - PREPARING) * n / len(self.folds) for n in (number, number + 1))
        return whole.part(start, end, f"Fold {number}: " * (len(self.folds) > 1))
