"""Summaries of a cohort, the best model, and tests of whether a difference is more than chance."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean, median, stdev

from MultiModalSegLib.evaluation.comparison import Entrant
from MultiModalSegLib.evaluation.metrics import METRICS, Metric, Row

TESTED_METRICS = ("dice", "hd95_mm")


def grouped(rows: Sequence[Row], *keys: str) -> dict[tuple[str, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return dict(groups)


def defined(rows: Sequence[Row], metric: str) -> list[float]:
    return [row[metric] for row in rows if row.get(metric) is not None]


def summarise(rows: Sequence[Row], *keys: str) -> list[Row]:
    """One flat row for each value of `keys`. Whatever a mean leaves out is counted beside it."""
    return [
        dict(zip(keys, names, strict=True)) | _summary(group) for names, group in grouped(rows, *keys).items()
    ]


def _summary(rows: Sequence[Row]) -> Row:
    scored = [row for row in rows if row["dice"] is not None]
    present = [row for row in scored if row["reference_ml"]]
    absent = [row for row in scored if not row["reference_ml"]]
    summary: Row = {
        "cases": len(rows),
        "present": len(present),
        "missed": sum(not row["predicted_ml"] for row in present),
        "dice_where_present": _mean(defined(present, "dice")),
        "absent": len(absent),
        "false_positives": sum(bool(row["predicted_ml"]) for row in absent),
        "false_positive_ml": _mean(defined(absent, "predicted_ml")),
    }
    if "warning" in rows[0]:
        summary["at_least"] = any(row["at_least"] for row in rows)
        warned = sum(bool(row["warning"]) for row in rows)
        summary["warning"] = f"In {warned} of {len(rows)} cases" if warned else ""
    for key in filter(rows[0].__contains__, METRICS):
        values = defined(rows, key)
        summary[f"{key}_mean"] = _mean(values)
        summary[f"{key}_sd"] = stdev(values) if len(values) > 1 else None
        summary[f"{key}_median"] = median(values) if values else None
        summary[f"{key}_undefined"] = len(rows) - len(values)
    return summary


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def mean_and_sd(summary: Row, metric: Metric, sign: str = "±") -> str:
    mean, sd, undefined = (summary[f"{metric.key}_{part}"] for part in ("mean", "sd", "undefined"))
    spread = "" if sd is None else f" {sign} {metric.text(sd)}"
    left_out = f" ({undefined} undefined)" if undefined and mean is not None else ""
    return metric.cell(summary, metric.text(mean) + spread + left_out)


def with_best(rows: Sequence[Row], *keys: str, suffix: str = "") -> list[Row]:
    """Copies of the rows, with `best` listing the metrics in which each leads those with equal `keys`.

    A mean cannot lead if it leaves out more cases than another, since missing a structure would then pay.
    """
    marked = [{**row, "best": []} for row in rows]
    for group in grouped(marked, *keys).values():
        for key, metric in METRICS.items():
            rivals = [row for row in group if metric.best and row.get(key + suffix) is not None]
            if len(group) > 1 and rivals:
                ranks = [
                    (row.get(f"{key}_undefined", 0), metric.badness(row[key + suffix])) for row in rivals
                ]
                for row, rank in zip(rivals, ranks, strict=True):
                    if rank == min(ranks):
                        row["best"].append(key)
    return marked


def paired_tests(rows: Sequence[Row], contenders: Sequence[Entrant]) -> list[Row]:
    """Two-sided Wilcoxon signed-rank tests; Holm's correction runs over all the tests of one metric."""
    pairs = list(combinations((one.name for one in contenders if not one.member_of), 2))
    pairs += [(one.member_of, one.name) for one in contenders if one.member_of]
    tests = []
    for metric in TESTED_METRICS:
        family = []
        for (structure,), group in grouped(rows, "structure").items():
            scores = {(row["model"], row["case"]): row[metric] for row in group if row[metric] is not None}
            cases = dict.fromkeys(row["case"] for row in group)
            for one, other in pairs:
                both = [case for case in cases if (one, case) in scores and (other, case) in scores]
                if len(both) > 1:
                    differences = [scores[one, case] - scores[other, case] for case in both]
                    family.append(
                        {
                            "metric": metric,
                            "structure": structure,
                            "model": one,
                            "other": other,
                            "cases": len(both),
                            "left_out": len(cases) - len(both),
                            "median_difference": median(differences),
                            "p": _wilcoxon(differences),
                        }
                    )
        corrected = holm([test["p"] for test in family])
        tests += [{**test, "p_holm": p} for test, p in zip(family, corrected, strict=True)]
    return tests


def holm(p_values: Sequence[float]) -> list[float]:
    corrected, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(highest, 1.0)
    return corrected


def _wilcoxon(differences: Sequence[float]) -> float:
    from scipy.stats import wilcoxon

    unequal = [rounded for value in differences if (rounded := round(value, 12))]  # so that ties are ties
    return float(wilcoxon(unequal).pvalue) if unequal else 1.0
