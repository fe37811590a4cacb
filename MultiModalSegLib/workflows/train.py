"""Train a model from folders of labelled scans."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from MultiModalSegLib.evaluation.overlap import dice
from MultiModalSegLib.imaging.cases import guess_task
from MultiModalSegLib.imaging.exam_files import read_masked_exam
from MultiModalSegLib.imaging.files import read_labels
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.models.folder import Model, open_model, write_description
from MultiModalSegLib.models.spec import FORMAT_VERSION, Card, ModelSpec, Score
from MultiModalSegLib.models.weights import save_weights
from MultiModalSegLib.reporting import SILENT, Reporter
from MultiModalSegLib.schema import require
from MultiModalSegLib.storage import whole_or_nothing
from MultiModalSegLib.training.datasets import LabelledCase, cached_examples, labelled_cases, negative_cases
from MultiModalSegLib.training.examples import Example
from MultiModalSegLib.training.landmarks import with_landmarks
from MultiModalSegLib.training.loop import Fold, Trainer
from MultiModalSegLib.training.recipe import Recipe, load_recipe
from MultiModalSegLib.training.run_folder import locked_run_folder, start_or_resume
from MultiModalSegLib.training.splits import FoldPatients, patients_named, read_case_list, split_patients

PathLike = str | os.PathLike[str]


def train(
    datasets: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    recipe: PathLike | None = None,
    folds: int | None = None,
    minutes: float | None = None,
    validation: str | Path | Sequence[str] | None = None,
    negatives: Sequence[PathLike] = (),
    settings: Mapping[str, Any] | None = None,
    convention: str | None = None,
    modality: str | None = None,
    device: str = "auto",
    reporter: Reporter = SILENT,
) -> Model:
    """Train into the model folder `output`; calling again with the same arguments resumes.

    `validation` names cases that are kept out of training and scored for the card. `negatives` are folders
    of scans that hold none of the structures. `minutes` caps the time spent on steps, over all folds.
    """
    folders = [Path(d) for d in ([datasets] if isinstance(datasets, str | os.PathLike) else datasets)]
    target = Path(output).resolve()
    require(
        not target.exists() or (target.is_dir() and not any(target.iterdir())),
        f"{output} exists already. Choose another folder, or delete it and its .run folder to train afresh.",
    )
    require(minutes is None or minutes > 0, "--minutes must be above 0.")
    plan = load_recipe(recipe or guess_task(folders[0]).name, settings)
    if folds is not None:
        plan = replace(plan, split=replace(plan.split, folds=folds))
    where = choose_device(device, reporter)

    reporter.progress("Checking the cases", 0)
    cases = [
        c for folder in folders for c in labelled_cases(folder, plan.task, convention, modality, reporter)
    ]
    empty = [c for folder in negatives for c in negative_cases(Path(folder), plan.task, modality)]
    names = read_case_list(validation) if isinstance(validation, str | Path) else validation or ()
    held_out = patients_named(names, cases + empty)
    usable = [item for item in cases + empty if item.patient not in held_out]
    split = replace(plan.split, test_share=0) if held_out else plan.split
    patients = split_patients([item for item in usable if item.case.labels], split, plan.seed)

    with locked_run_folder(target) as run:
        trained_on = [item for item in cases if any(item.patient in fold.training for fold in patients)]
        plan = with_landmarks(plan, trained_on, reporter.part(0, 0.01))
        start_or_resume(run, plan, patients)
        examples = cached_examples(usable, plan, run / "cache", reporter.part(0.01, 0.02))
        weights, steps, seen = [], 0, []
        for number, fold in enumerate(patients):
            pairs = list(zip(usable, examples, strict=True))
            training = [e for item, e in pairs if e.is_negative or item.patient in fold.training]
            tuning = [e for item, e in pairs if not e.is_negative and item.patient in fold.tuning]
            seconds = minutes * 60 / len(patients) if minutes else None
            trainer = Trainer(plan, Fold(number, training, tuning, run / f"fold{number}", seconds), where)
            start, end = (0.02 + 0.96 * n / len(patients) for n in (number, number + 1))
            weights.append(trainer.run(reporter.part(start, end, f"Fold {number}: " * (len(patients) > 1))))
            steps += trainer.standing.step
            seen += training + tuning

        with whole_or_nothing(target) as draft:
            draft.mkdir()
            model = Model(target.name, draft, _spec(plan, seen, len(weights), steps))
            for state, path in zip(weights, model.weights_files, strict=True):
                save_weights(state, path)
            write_description(draft, model.spec)
            reporter.progress("Scoring", 0.98)
            scores = _card_scores(model, cases, held_out, patients, where)
            write_description(draft, replace(model.spec, card=replace(model.spec.card, scores=scores)))
            if target.exists():
                target.rmdir()
    reporter.progress("Done", 1)
    return open_model(target)


def _spec(recipe: Recipe, seen: Sequence[Example], members: int, steps: int) -> ModelSpec:
    cases = {example.fingerprints: example.is_negative for example in seen}
    negatives = sum(cases.values())
    training = f"{members} network(s), {steps} steps in all, on {len(cases) - negatives} labelled cases"
    training += f" and {negatives} scans with none of the structures." if negatives else "."
    inputs = {name for example in seen if not example.is_negative for name in example.inputs}
    card: Card = replace(recipe.card, training=f"{training} {recipe.card.training}".strip())
    return ModelSpec(
        FORMAT_VERSION,
        recipe.task,
        recipe.network,
        tuple(f"fold{number}.safetensors" for number in range(members)),
        recipe.preprocessing,
        recipe.outputs,
        recipe.postprocessing,
        trained_inputs=tuple(name for name in recipe.task.input_names if name in inputs),
        inputs_optional=recipe.augmentations.get("drop_inputs", {"probability": 0}).get("probability", 1) > 0,
        card=card,
        training_fingerprints=tuple(sorted({fingerprint for case in cases for fingerprint in case})),
    )


def _card_scores(
    model: Model,
    cases: Sequence[LabelledCase],
    held_out: set[str],
    folds: Sequence[FoldPatients],
    device: torch.device,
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
        assert item.case.labels
        exam = read_masked_exam(item.case, task)
        predicted = segment_exam(exam, [scored], device, SILENT).labels.upright().voxels_zyx
        reference = read_labels(item.case.labels)[0].upright().voxels_zyx
        scans = "" if task.paired else " " + next(i.title for i in task.inputs if i.name in exam.scans)
        for name in item.convention.scorable(task):
            marked = [
                int(value) for value, part in item.convention.values.items() if part in task.parts(name)
            ]
            score = dice(np.isin(predicted, task.values(name)), np.isin(reference, marked))
            dices[f"{kind}{scans}, {item.convention.title} labels", name].append(score)
    return tuple(Score(*key, round(fmean(scores), 4), len(scores)) for key, scores in dices.items())
