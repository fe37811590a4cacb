"""Dice scores from an experiment's results file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from experiments.tables.markdown import MISSING

MEAN = "Mean"

Scores = dict[str, dict[str, list[float]]]  # each case's Dice, by contender and structure


def dice_scores(rows: Sequence[Mapping[str, Any]], averaged: Sequence[str] = ()) -> Scores:
    """Each case's mean over the `averaged` structures, as far as they are labelled, is one more structure."""
    scores: Scores = defaultdict(lambda: defaultdict(list))
    by_case = defaultdict(list)
    for row in rows:
        if row["dice"] is not None:
            scores[row["model"]][row["structure"]].append(row["dice"])
            if row["structure"] in averaged:
                by_case[row["model"], row["case"]].append(row["dice"])
    for (model, _), dices in by_case.items():
        scores[model][MEAN].append(fmean(dices))
    return {model: dict(own) for model, own in scores.items()}


def mean_and_sd(values: Sequence[float], decimals: int) -> str:
    if not values:
        return MISSING
    spread = f" ({stdev(values):.{decimals}f})" if len(values) > 1 else ""
    return f"{fmean(values):.{decimals}f}{spread}"
