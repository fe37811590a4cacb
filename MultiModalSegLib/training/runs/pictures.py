"""The run folder's pictures: the curves, and a validation case as the network now sees it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.reports.overlay import overlay_figure
from MultiModalSegLib.storage import whole_or_nothing
from MultiModalSegLib.training.data.examples import Example
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs.status import CURVES_FILE, OVERLAY_FILE, read_curves

_TITLES = {"loss": "Loss", "validation_dice": "Validation Dice", "tuning_dice": "Tuning Dice"}


def save_curves(run_folder: Path) -> None:
    curves = read_curves(run_folder)
    names = [name for name in _TITLES if name in curves]
    if not names:
        return
    figure = Figure(figsize=(4.5 * len(names), 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for fold in sorted({point.fold for point in curves[name]}):
            steps, values = zip(*((p.step, p.value) for p in curves[name] if p.fold == fold), strict=True)
            axes.plot(steps, values, marker="." if len(steps) < 60 else None, label=f"Fold {fold}")
        axes.set(title=_TITLES[name], xlabel="Step", ylim=(0, None if name == "loss" else 1))
        axes.grid(alpha=0.3)
        if curves[name][-1].fold:
            axes.legend()
    _save(figure, run_folder / CURVES_FILE, dpi=100)


def save_overlay(run_folder: Path, example: Example, labels: np.ndarray, recipe: Recipe, title: str) -> None:
    grid = Grid.upright(labels.shape, recipe.preprocessing.spacing_mm or (1, 1, 1))
    channel = recipe.task.streams[example.stream].index(example.inputs[0])
    scan = Volume(np.asarray(example.images[channel], np.float32), grid)
    figure = overlay_figure(scan, Volume(labels, grid), recipe.task.structures, title)
    figure.set_size_inches(7.5, 3.8)  # small, so that its text can be read in a panel
    _save(figure, run_folder / OVERLAY_FILE, dpi=90)


def _save(figure: Figure, path: Path, dpi: int) -> None:
    with suppress(InputError), whole_or_nothing(path) as draft:  # no run fails for want of a picture
        figure.savefig(draft, dpi=dpi)
