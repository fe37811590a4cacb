"""Table 1 of Fidon et al. 2017, and the Wilcoxon tests in its text."""

from collections.abc import Iterator, Mapping
from typing import Any

from experiments.plans import Experiment
from experiments.tables.markdown import MISSING, beside, table
from experiments.tables.scores import dice_scores, mean_and_sd
from MultiModalSegLib.evaluation.significance import paired_tests

TITLE = "ScaleNets (Fidon et al. 2017)"
PAPER = "The paper tested on a tenth of the 274 cases of BraTS 2015."


def sections(experiment: Experiment, results: Mapping[str, Any], paper: Mapping[str, Any]) -> Iterator[str]:
    (compared,) = results["data_sets"].values()
    scores, columns, rows = dice_scores(compared["rows"]), paper["columns"], []
    for network in experiment.networks:
        theirs, parameters = paper["rows"][network.name], results["networks"][network.name]["parameters"]
        size = beside(f"{parameters / 1e6:.2f}", f"{theirs['million_parameters']:.2f}")
        cells = [
            beside(mean_and_sd([100 * d for d in scores[network.name].get(column, [])], 0), f"{mean} ({sd})")
            for column, mean, sd in zip(columns, theirs["mean"], theirs["sd"], strict=True)
        ]
        rows.append([network.title, size, *cells])
    yield "## Table 1: Dice"
    yield "The mean in per cent, with its standard deviation."
    yield table(["Network", "Parameters (millions)", *columns], rows)

    first, *others = experiment.networks
    paired = paired_tests(compared["rows"], [one.name for one in others], first.name, ["dice"])
    tests = {(test["model"], test["structure"]): test for test in paired}

    def tested(other: str, structure: str) -> str:
        test, bound = tests.get((other, structure)), paper["p_at_most"].get(other, {}).get(structure)
        ours = MISSING
        if test:
            ours = f"{-100 * test['median_difference']:+z.1f}, p = {test['p']:.2g} ({test['p_holm']:.2g})"
        return beside(ours, f"p ≤ {bound}") if bound else ours

    cases = len(experiment.data_sets[0].test_cases)
    yield f"## Wilcoxon tests of {first.title} against the others"
    yield (
        f"The median lead of {first.title} in points of Dice, and the two-sided p. In brackets is p after "
        "Holm's correction within each structure. "
        f"With {cases} cases, p cannot fall below {min(2 / 2**cases, 1):.2g}. The paper does not say which "
        "ScaleNet it tested against HeMIS-like."
    )
    yield table(["Against", *columns], [[n.title, *(tested(n.name, c) for c in columns)] for n in others])
