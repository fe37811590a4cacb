"""The thesis' Tables 4 and 5."""

from collections.abc import Iterator, Mapping
from typing import Any

from experiments.plans import Experiment
from experiments.tables.markdown import MISSING, beside, table
from experiments.tables.scores import dice_scores, mean_and_sd

TITLE = "The brain U-Net's folds, their ensemble and DeepMedic (the thesis, chapter 4)"
PAPER = "The thesis trained on BraTS 2018, and tested on the 84 cases that BraTS 2020 added."


def sections(experiment: Experiment, results: Mapping[str, Any], paper: Mapping[str, Any]) -> Iterator[str]:
    (compared,) = results["data_sets"].values()
    ensemble, deepmedic = experiment.networks
    columns = paper["columns"]
    scores = dice_scores(compared["rows"], columns[:-1])

    def row(model: str, title: str) -> list[str]:
        ours, theirs = scores.get(model, {}), paper["rows"].get(model)
        published = [MISSING] * len(columns)
        if theirs:
            published = [f"{m:.3f} ({sd:.3f})" for m, sd in zip(theirs["mean"], theirs["sd"], strict=True)]
        cells = map(beside, (mean_and_sd(ours.get(column, []), 3) for column in columns), published)
        return [title, *cells, mean_and_sd(ours.get("WT", []), 3)]

    headings, together = ["Model", *columns, "WT"], row(ensemble.name, ensemble.title)
    folds = [row(model, f"Fold {model.rpartition('fold')[2]}") for model in scores if "/" in model]
    yield "## Table 4: the folds and their ensemble"
    yield "Dice, with its standard deviation. Mean is over ED, ET and NCR. The thesis does not score WT."
    yield table(headings, [*folds, together])
    yield "## Table 5: the ensemble and the benchmarks"
    yield "nnU-Net is not run here. The ensemble is several networks, and each benchmark is one."
    yield table(headings, [row(deepmedic.name, deepmedic.title), row("nnunet", "nnU-Net"), together])
