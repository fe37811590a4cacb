"""Train a model from folders of labelled scans."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from MultiModalSegLib.imaging.cases import guess_task
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.models.folder import Model, open_model, write_description
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.reporting import SILENT, Reporter
from MultiModalSegLib.schema import require
from MultiModalSegLib.storage import whole_or_nothing
from MultiModalSegLib.training.card_scores import card_scores
from MultiModalSegLib.training.datasets import labelled_cases, negative_cases
from MultiModalSegLib.training.ensemble import train_ensemble
from MultiModalSegLib.training.nnunet.driver import train_nnunet
from MultiModalSegLib.training.recipe import load_recipe
from MultiModalSegLib.training.run import Run
from MultiModalSegLib.training.run_folder import locked_run_folder
from MultiModalSegLib.training.splits import patients_named, read_case_list, split_patients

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
    task = guess_task(folders[0]).name
    plan = load_recipe(recipe or task, settings, task)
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

    with locked_run_folder(target) as run_folder:
        trainer = train_nnunet if plan.network.name == NNUNET else train_ensemble
        trained = trainer(Run(plan, usable, patients, run_folder, minutes, where), reporter.part(0, 0.98))
        with whole_or_nothing(target) as draft:
            trained.save(draft)
            reporter.progress("Scoring", 0.98)
            spec = trained.spec
            scores = card_scores(Model(target.name, draft, spec), cases, held_out, patients, where, reporter)
            write_description(draft, replace(spec, card=replace(spec.card, scores=scores)))
            if target.exists():
                target.rmdir()
    reporter.progress("Done", 1)
    return open_model(target)
