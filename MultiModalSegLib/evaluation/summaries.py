"""A cohort's scores in brief."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median, stdev

from MultiModalSegLib.evaluation.metrics import METRICS, Metric, Row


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
    return (
        metric.text(mean) + spread + (f" ({undefined} undefined)" if undefined and mean is not None else "")
    )
