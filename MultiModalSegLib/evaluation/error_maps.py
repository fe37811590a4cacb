"""Where a prediction is wrong, and where several disagree."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Input, Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.labels.labelling import Labelling

_SCAN = (Input("scan", "Scan"),)
ERRORS = Task(
    "errors",
    "Errors",
    _SCAN,
    (
        Structure(1, "missed", "Missed", (40, 130, 255)),
        Structure(2, "extra", "Extra", (255, 120, 20)),
        Structure(3, "wrong", "Wrong label", (235, 70, 215)),
    ),
)
DISAGREEMENT = Task(
    "disagreement",
    "Disagreement",
    _SCAN,
    (
        Structure(1, "presence", "Labelled by only some", (255, 120, 20)),
        Structure(2, "label", "Labelled differently", (235, 70, 215)),
    ),
)


def error_map(predicted: Labelling, reference: Labelling, grid: Grid) -> Volume:
    """In the values of ERRORS, over the structures and regions that are scored."""
    (found, wanted), differs = _labelled_and_differing([predicted, reference], grid)
    errors = differs * np.uint8(3)
    errors[wanted & ~found], errors[found & ~wanted] = 1, 2
    return Volume(errors, grid)


def disagreement_map(predictions: Sequence[Labelling], grid: Grid) -> Volume:
    """In the values of DISAGREEMENT, over the structures and regions that all of them tell apart."""
    labelled, differs = _labelled_and_differing(predictions, grid)
    return Volume(differs.astype(np.uint8) + (differs & np.logical_and.reduce(labelled)), grid)


def hardest_view(task: Task, rows: Sequence[Row]) -> tuple[tuple[str, ...], list[str]]:
    """From one case's scores: the inputs that show its structures of lowest mean Dice, and their names."""
    shown_on = declaration_of(task).measures.pictured_on
    views: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        if row["dice"] is not None:
            views.setdefault(shown_on.get(row["structure"], ()), []).append(row)
    inputs = min(views, key=lambda inputs: fmean(row["dice"] for row in views[inputs]))
    return inputs, list(dict.fromkeys(row["structure"] for row in views[inputs]))


def _labelled_and_differing(
    labellings: Sequence[Labelling], grid: Grid
) -> tuple[list[np.ndarray], np.ndarray]:
    masks_of = [labelling.masks_on(grid) for labelling in labellings]
    labelled = [np.zeros(grid.shape_zyx, bool) for _ in labellings]
    differs = np.zeros(grid.shape_zyx, bool)
    for name in set.intersection(*(set(labelling.formulas) for labelling in labellings)):
        masks = [mask_of(name) for mask_of in masks_of]
        for anything, mask in zip(labelled, masks, strict=True):
            anything |= mask
            differs |= mask != masks[0]
    return labelled, differs
