"""Paired tests of whether a model differs from a baseline by more than chance."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median

from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.statistics import confidence_interval, grouped

TESTED_METRICS = ("dice", "hd95_mm")
SIGNIFICANT = 0.05


def paired_tests(
    rows: Sequence[Row], models: Sequence[str], baseline: str, metrics: Sequence[str] = TESTED_METRICS
) -> list[Row]:
    """Two-sided Wilcoxon signed-rank tests, with Holm's correction within each metric and structure."""
    tests = []
    for metric in metrics:
        for (structure,), group in grouped(rows, "structure").items():
            family = list(_against(baseline, models, group, metric))
            corrected = holm([test["p"] for test in family])
            tests += [
                {"metric": metric, "structure": structure, **test, "p_holm": p}
                for test, p in zip(family, corrected, strict=True)
            ]
    return tests


def _against(baseline: str, models: Sequence[str], rows: Sequence[Row], metric: str) -> Iterator[Row]:
    scores = {(row["model"], row["case"]): row[metric] for row in rows if row[metric] is not None}
    cases = dict.fromkeys(row["case"] for row in rows)
    for model in models:
        both = [case for case in cases if (model, case) in scores and (baseline, case) in scores]
        if model != baseline and len(both) > 1:
            differences = [scores[model, case] - scores[baseline, case] for case in both]
            low, high = confidence_interval(differences)
            yield {
                "model": model,
                "other": baseline,
                "cases": len(both),
                "left_out": len(cases) - len(both),
                "median_difference": median(differences),
                "mean_difference": fmean(differences),
                "ci_low": low,
                "ci_high": high,
                "p": _wilcoxon(differences),
            }


def holm(p_values: Sequence[float]) -> list[float]:
    corrected, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(highest, 1.0)
    return corrected


def _wilcoxon(differences: Sequence[float]) -> float:
    from scipy.stats import wilcoxon

    rounded = [round(value, 12) for value in differences]  # so that ties are ties
    return float(wilcoxon(rounded).pvalue) if any(rounded) else 1.0


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def tests_text(tests: Sequence[Row]) -> str:
    """What was tested, and whether there are too few cases for any test to find a difference."""
    text = (
        f"Each model is tested against {tests[0]['other']} by a two-sided Wilcoxon signed-rank test, and p "
        "is corrected by Holm's method within each metric and structure."
    )
    lowest = min(
        len(family) * 2.0 ** (1 - max(test["cases"] for test in family))  # if all differences have one sign
        for family in grouped(tests, "metric", "structure").values()
    )
    if lowest >= SIGNIFICANT:
        text += f" With so few cases, the corrected p cannot fall below {min(lowest, 1):.3g}."
    return text
