"""What a training run is given, whichever trainer carries it out."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from MultiModalSegLib.distributed import ProcessGroup
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import has_task
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.splits import FoldPatients
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs.status import fold_folder

PREPARING = 0.02  # the share of the progress bar before the first step

_CLOSING_SECONDS = 5  # saving the model, drawing the curves and leaving
_READINGS_IN_SCORING = 6  # apart from the network, scoring a case takes as long as this many readings
_LEAST_SHARE = 0.25  # of the budget that goes to training, however long preparing and scoring take


@dataclass(frozen=True)
class Setup:
    recipe: Recipe
    cases: Sequence[LabelledCase]  # all but the validation and test sets; those without labels are negatives
    validation: Sequence[LabelledCase]
    folds: Sequence[FoldPatients]
    parent: Model | None
    reading_seconds: float  # for one case
    choosing: Collection[str] = ()  # the patients that are in no fold, and on which the last choices are made

    @property
    def rival(self) -> Model | None:
        """The parent, if it does the same task and so can be scored on the same cases."""
        return self.parent if self.parent and has_task(self.parent.spec, self.recipe.task) else None

    @property
    def choosing_cases(self) -> list[LabelledCase]:
        """Where too few cases can be spared, the clean-up is tried on some that were trained on."""
        cases = [item for item in self.cases if item.case.labels and item.patient in self.choosing]
        return cases or (
            self.training_cases[:2] if self.recipe.split.check_clean_up and not self.rival else []
        )

    @property
    def scored(self) -> int:
        """The number of cases that are scored for the card."""
        return len(self.validation) + sum(len(self.test_cases(n)) for n in range(len(self.folds)))

    @property
    def training_cases(self) -> list[LabelledCase]:
        """The labelled cases that train at least one fold."""
        patients = {patient for fold in self.folds for patient in fold.training}
        return [item for item in self.cases if item.case.labels and item.patient in patients]

    @property
    def untaught(self) -> set[str]:
        """The structures that no data set labels and no parent knows. They are trained as background."""
        task = self.recipe.task
        if self.rival:
            return set()
        return set(task.structure_names).intersection(
            *(item.convention.unlabelled(task) for item in self.training_cases)
        )

    def test_cases(self, fold: int) -> list[LabelledCase]:
        return [item for item in self.cases if item.case.labels and item.patient in self.folds[fold].test]


@dataclass(frozen=True)
class Run:
    setup: Setup
    folder: Path
    device: torch.device
    processes: ProcessGroup
    minutes: float | None
    seconds_spent: Callable[[], float]  # over all resumes

    def training_seconds(self, to_do: float, reporter: Reporter) -> float | None:
        """What the budget leaves for the `to_do` folds' worth of steps that remain."""
        if self.minutes is None:
            return None
        setup, budget = self.setup, self.minutes * 60
        scored = setup.scored + len(setup.choosing_cases)
        scoring = scored * (0.5 + _READINGS_IN_SCORING * setup.reading_seconds) / self.processes.size
        left = 0.99 * budget - self.seconds_spent() - scoring - _CLOSING_SECONDS
        least = _LEAST_SHARE * budget * to_do / len(setup.folds)
        if left < least:
            reporter.notice(Note("Preparing and scoring leave too few minutes, so the run will take longer."))
        return max(left, least)

    def fold_folder(self, number: int) -> Path:
        return fold_folder(self.folder, number)

    def fold_reporter(self, number: int, whole: Reporter) -> Reporter:
        folds = len(self.setup.folds)
        start, end = (PREPARING + (1 - PREPARING) * n / folds for n in (number, number + 1))
        return whole.part(start, end, f"Fold {number}: " if folds > 1 else "")
