"""Training one of our networks for each fold."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from MultiModalSegLib.models.spec import FORMAT_VERSION, ModelSpec
from MultiModalSegLib.models.weights import UnsavedModel, member_names
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.card import SeenCase, with_provenance
from MultiModalSegLib.training.clicks.trainer import ClickTrainer
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.examples import Example, class_names
from MultiModalSegLib.training.data.preparation import cached_examples, with_landmarks
from MultiModalSegLib.training.data.splits import FoldPatients
from MultiModalSegLib.training.fine_tuning import first_weights, with_ancestry
from MultiModalSegLib.training.loop import Fold, Trainer
from MultiModalSegLib.training.optimisers import TimeBudget
from MultiModalSegLib.training.runs.checkpoints import CHECKPOINT_FILE, read_state
from MultiModalSegLib.training.runs.run import PREPARING, Run, Setup

_MOST_WATCHED = 3
_FORWARD_SHARE = 0.6  # of a step's time for as many voxels, with the softmax and the resampling after it


def train_ensemble(run: Run, reporter: Reporter) -> UnsavedModel:
    setup, processes = run.setup, run.processes
    recipe = processes.on_leader(
        lambda: with_landmarks(setup.recipe, setup.training_cases, reporter.part(0, PREPARING / 2))
    )
    watched = [_watched_cases(setup, number) for number in range(len(setup.folds))]
    learning = {patient for fold in setup.folds for patient in fold.training + fold.tuning}
    taught = [item for item in setup.cases if not item.case.labels or item.patient in learning]
    needed = taught + [item for items in watched for item in items]
    prepared = cached_examples(
        needed, recipe, run.folder / "cache", reporter.part(PREPARING / 2, PREPARING), processes
    )
    examples = dict(zip(map(id, needed), prepared, strict=True))
    # Untaught structures are learnt as background. In watched cases they stay open, and so are not scored.
    kept = ~np.isin(class_names(recipe.task), list(setup.untaught))
    pairs = [(item, replace(e, allowed=e.allowed & kept)) for item, e in zip(taught, prepared, strict=False)]
    states, steps, seen = [], 0, []
    for number, patients in enumerate(setup.folds):
        fold = Fold(
            number,
            training=[e for item, e in pairs if _trains(item, patients)],
            tuning=[e for item, e in pairs if not e.is_negative and item.patient in patients.tuning],
            folder=run.fold_folder(number),
            budget=processes.on_leader(partial(_budget, run, number, prepared, reporter)),
            watched=[examples[id(item)] for item in watched[number]],
            first_weights=first_weights(setup.parent, recipe, number) if setup.parent else None,
        )
        trainer = (ClickTrainer if recipe.clicks else Trainer)(recipe, fold, run.device, processes)
        states.append({k: v.cpu() for k, v in trainer.run(run.fold_reporter(number, reporter)).items()})
        steps += trainer.state.step
        seen += [SeenCase(e.fingerprints, e.inputs, e.is_negative) for e in (*fold.training, *fold.tuning)]
    dropping = recipe.augmentations.get("drop_inputs", {"probability": 0})
    spec = ModelSpec(
        FORMAT_VERSION,
        recipe.task,
        recipe.network,
        member_names(len(states)),
        recipe.preprocessing,
        recipe.outputs,
        inputs_optional=dropping.get("probability", 1) > 0,
        training_patch=recipe.sampling.patch,
        mirror_axes=recipe.sampling.flip_axes,
    )
    spec = with_provenance(spec, setup, seen, steps)
    return UnsavedModel(with_ancestry(spec, setup.parent.spec) if setup.parent else spec, states)


def _trains(item: LabelledCase, patients: FoldPatients) -> bool:
    """Negatives are in no split, but may be other scans of a patient that the fold is scored on."""
    return item.patient in patients.training if item.case.labels else item.patient not in patients.test


def _watched_cases(setup: Setup, fold: int) -> list[LabelledCase]:
    """Pick a few cases that the fold never learns from, spread over the data sets."""
    cases = setup.test_cases(fold) or list(setup.validation)
    return cases[:: max(len(cases) // _MOST_WATCHED, 1)][:_MOST_WATCHED]


def _budget(run: Run, number: int, examples: Sequence[Example], reporter: Reporter) -> TimeBudget | None:
    """The fold's share of the time that is left, and of the scoring that must fit into it."""
    setup, folds = run.setup, range(number, len(run.setup.folds))
    to_do = [1 - read_state(run.fold_folder(n) / CHECKPOINT_FILE).done for n in folds]
    seconds = run.training_seconds(sum(to_do), reporter) if to_do[0] else None
    if seconds is None:
        return None
    scored = sum(len(setup.test_cases(n)) + len(setup.validation) for n in range(len(setup.folds)))
    scored += len(setup.choosing_cases)
    if setup.rival:  # each of its members is run on the same cases
        scored += len(setup.rival.spec.members) * (setup.scored + len(setup.choosing_cases))
    passes = scored / run.processes.size + _MOST_WATCHED * len(folds)
    sampling = setup.recipe.sampling
    step_voxels = math.prod(sampling.patch) * math.ceil(sampling.batch / run.processes.size)
    steps_after = passes * _FORWARD_SHARE * fmean(example.codes.size for example in examples) / step_voxels
    share = to_do[0] / sum(to_do)
    return TimeBudget(seconds * share, steps_after * share)
