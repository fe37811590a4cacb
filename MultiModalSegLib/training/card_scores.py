"""Scoring a finished model on the cases that were kept from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.evaluation.overlap import dice
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import Score
from MultiModalSegLib.reporting import SILENT, Reporter
from MultiModalSegLib.training.datasets import LabelledCase, read_labelled_exam
from MultiModalSegLib.training.splits import FoldPatients


def card_scores(
    model: Model,
    cases: Sequence[LabelledCase],
    held_out: set[str],
    folds: Sequence[FoldPatients],
    device: torch.device,
    reporter: Reporter,
) -> tuple[Score, ...]:
    """Validation cases are scored by the whole ensemble, and each fold's test cases by its own network."""
    task = model.spec.task
    trials = [("Validation", model, item) for item in cases if item.patient in held_out]
    for member, fold in zip(model.spec.members, folds, strict=True):
        alone = replace(model, spec=replace(model.spec, members=(member,)))
        kind = "Out-of-fold" if len(folds) > 1 else "Held-out"
        trials += [(kind, alone, item) for item in cases if item.patient in fold.test]
    dices = defaultdict(list)
    for kind, scored, item in trials:
        try:
            exam, reference = read_labelled_exam(item, task)
            predicted = segment_exam(exam, [scored], device, SILENT).labels.upright().voxels_zyx
        except InputError as error:  # a case that cannot be scored must not cost the trained model
            reporter.notice(f"{item.case.name} is left out of the scores. {error}")
            continue
        scans = "" if task.paired else " " + next(i.title for i in task.inputs if i.name in exam.scans)
        for name in item.convention.scorable(task):
            marked = [
                int(value) for value, part in item.convention.values.items() if part in task.parts(name)
            ]
            score = dice(np.isin(predicted, task.values(name)), np.isin(reference, marked))
            dices[f"{kind}{scans}, {item.convention.title} labels", name].append(score)
    return tuple(Score(*key, round(fmean(scores), 4), len(scores)) for key, scores in dices.items())
