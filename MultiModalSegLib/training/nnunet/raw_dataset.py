"""Writing the training cases as nnU-Net wants them: upright, numbered, with labels that count up from 1."""

from functools import partial
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.task import BACKGROUND
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.messages import require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.training.card import SeenCase
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.problems import for_all
from MultiModalSegLib.training.data.reading import read_ready_case
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs.run import Setup

_ENDING = ".nii.gz"


def check_suitable(setup: Setup) -> tuple[str, ...]:
    """Return the inputs of the cases. nnU-Net needs the same ones, and whole labels, in every case."""
    task, first = setup.recipe.task, setup.cases[0].case
    for item in setup.cases:
        require(item.case.labels, "nnU-Net takes no negatives.", "Leave them out, or use another recipe.")
        require(
            item.convention.scorable(task) == task.scored_names,
            f"{item.dataset} is labelled as {item.convention.title}, which does not mark every structure as "
            "the task does, and nnU-Net would learn the gaps.",
            "Leave it out, or use another recipe.",
        )
        require(
            item.case.scans.keys() == first.scans.keys(),
            f"nnU-Net needs the same scans in every case, but {first.name} has {', '.join(first.scans)} and "
            f"{item.case.name} has {', '.join(item.case.scans)}.",
            "Train a model for each kind.",
        )
    return tuple(name for name in task.input_names if name in first.scans)


def write_raw_dataset(
    setup: Setup, inputs: tuple[str, ...], folder: Path, reporter: Reporter
) -> list[SeenCase]:
    """Only training cases are written, so that no other case shapes the plan."""
    task, cases = setup.recipe.task, setup.training_cases
    names = {id(item): f"case{index:05}" for index, item in enumerate(cases)}
    seen = for_all("Preparing", partial(_write_case, setup.recipe, folder, names), cases, reporter)
    description = {
        "channel_names": dict(enumerate(inputs)),
        "labels": {name: value for value, name in enumerate((BACKGROUND, *task.structure_names))},
        "numTraining": len(cases),
        "file_ending": _ENDING,
    }
    write_json(folder / "dataset.json", description)
    # The trainer opens a validation set but is never asked to score it; held-out cases are scored afterwards.
    trained = [[names[id(item)] for item in cases if item.patient in fold.training] for fold in setup.folds]
    write_json(folder / "splits_final.json", [{"train": own, "val": own[:1]} for own in trained])
    return seen


def _write_case(recipe: Recipe, folder: Path, names: dict[int, str], item: LabelledCase) -> SeenCase:
    task, name, ready = recipe.task, names[id(item)], read_ready_case(item, recipe)
    exam, labels = ready.exam, ready.labels_zyx
    classes = (BACKGROUND, *task.structure_names)
    renumbered = np.zeros(int(labels.max()) + 1, np.min_scalar_type(len(classes)))
    for value in np.flatnonzero(np.bincount(labels.ravel())):
        structure = item.convention.structure_of(int(value))
        require(
            structure in classes,
            f"{item.case.labels} holds {value}, which is no single structure.",
            "Leave the case out.",
        )
        renumbered[value] = classes.index(structure)
    grid = exam.first.grid
    for channel, scan in enumerate(exam.scans[key] for key in task.input_names if key in exam.scans):
        write_volume(Volume(scan.voxels_zyx, grid), folder / "imagesTr" / f"{name}_{channel:04}{_ENDING}")
    write_volume(Volume(renumbered[labels], grid), folder / "labelsTr" / f"{name}{_ENDING}")
    return SeenCase(ready.fingerprints, tuple(exam.scans))
