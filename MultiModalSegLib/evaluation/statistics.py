"""Summaries of a cohort, their confidence intervals, and the best model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median, stdev

from MultiModalSegLib.evaluation.metrics import METRICS, Metric, Row

Interval = tuple[float | None, float | None]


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
        summary[f"{key}_ci_low"], summary[f"{key}_ci_high"] = confidence_interval(values)
    return summary


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def confidence_interval(values: Sequence[float]) -> Interval:
    """The 95% interval of the mean, by Student's t."""
    if len(values) < 2:
        return None, None
    from scipy.special import stdtrit  # scipy.stats takes a second to load

    mean = fmean(values)
    reach = float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
    return mean - reach, mean + reach


def limits_of_agreement(summary: Row) -> Interval:
    """Bland and Altman's, of the volumes in ml."""
    bias, sd = summary["difference_ml_mean"], summary["difference_ml_sd"]
    return (None, None) if sd is None else (bias - 1.96 * sd, bias + 1.96 * sd)


def interval_text(summary: Row, metric: Metric) -> str:
    """The interval ends where the metric's range does."""
    low, high = summary[f"{metric.key}_ci_low"], summary[f"{metric.key}_ci_high"]
    if low is not None and metric.best != "zero":
        low, high = max(low, 0), min(high, 1) if metric.best == "high" else high
    return metric.span(low, high)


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
