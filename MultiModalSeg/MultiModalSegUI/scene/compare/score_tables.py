"""The rows of a comparison as the columns of a table, in text."""

from collections.abc import Callable, Sequence

from MultiModalSegLib.evaluation.metrics import METRICS, Metric, Row
from MultiModalSegLib.evaluation.significance import TESTED_METRICS, p_text
from MultiModalSegLib.evaluation.statistics import grouped, interval_text, mean_and_sd

BEST = "\u2605"
_FIGURE_SPACE = "\u2007"  # as wide as a digit
NAME_TITLES = {"case": "Case", "structure": "Structure", "model": "Model", "other": "Against"}

Columns = dict[str, list[str]]


def by_structure(rows: Sequence[Row]) -> list[Row]:
    """Rivals next to each other."""
    groups = list(dict.fromkeys((row.get("case"), row["structure"]) for row in rows))
    places = {group: place for place, group in enumerate(groups)}
    return sorted(rows, key=lambda row: places[row.get("case"), row["structure"]])


def score_columns(rows: Sequence[Row], *, with_case: bool) -> Columns:
    columns = _names(rows) | _metrics(rows, "", lambda row, metric: metric.cell(row))
    if not with_case:
        del columns[NAME_TITLES["case"]]
    if any(row.get("seconds") is not None for row in rows):
        columns["Run time (s)"] = ["-" if row["seconds"] is None else f"{row['seconds']:.1f}" for row in rows]
    if any(row.get("trained_on") for row in rows):
        columns["Trained on this case"] = ["yes" if row["trained_on"] else "" for row in rows]
    return columns


def summary_columns(summary: Sequence[Row], tests: Sequence[Row]) -> Columns:
    return {
        **_names(summary),
        **_metrics(summary, "_mean", mean_and_sd),
        **{
            f"{METRICS[key].title}, 95% CI": [interval_text(row, METRICS[key]) for row in summary]
            for key in TESTED_METRICS
        },
        **_p_columns(summary, tests),
        "Cases": [str(row["cases"]) for row in summary],
        "Dice where present": [METRICS["dice"].text(row["dice_where_present"]) for row in summary],
        "Found where absent": [f"{row['false_positives']} of {row['absent']}" for row in summary],
    }


def _p_columns(summary: Sequence[Row], tests: Sequence[Row]) -> Columns:
    columns = {}
    for (key,), own in grouped(tests, "metric").items():
        texts = {(test["structure"], test["other"]): "baseline" for test in own}
        texts |= {(test["structure"], test["model"]): p_text(test["p_holm"]) for test in own}
        title = f"{METRICS[key].title}, p (Holm)"
        columns[title] = [texts.get((row["structure"], row["model"]), "-") for row in summary]
    return columns


def significance_columns(tests: Sequence[Row]) -> Columns:
    return {
        "Metric": [METRICS[row["metric"]].title for row in tests],
        **_names(tests),
        "Cases": [str(row["cases"]) for row in tests],
        "Median difference": [METRICS[row["metric"]].text(row["median_difference"]) for row in tests],
        "Mean difference": [METRICS[row["metric"]].text(row["mean_difference"]) for row in tests],
        "95% CI": [METRICS[row["metric"]].span(row["ci_low"], row["ci_high"]) for row in tests],
        "p (Wilcoxon)": [f"{row['p']:.3g}" for row in tests],
        "p (Holm)": [f"{row['p_holm']:.3g}" for row in tests],
    }


def lined_up(columns: Columns) -> Columns:
    """For Slicer's own table view, which aligns to the left: numbers are padded, and their stars follow."""

    def padded(cells: list[str]) -> list[str]:
        numbers = [cell.removeprefix(f"{BEST} ") for cell in cells]
        width = max(map(len, numbers))
        stars = (f" {BEST}" if BEST in cell else "" for cell in cells)
        return [
            number.rjust(width, _FIGURE_SPACE) + star for number, star in zip(numbers, stars, strict=True)
        ]

    return {
        title: cells if title in NAME_TITLES.values() else padded(cells) for title, cells in columns.items()
    }


def _names(rows: Sequence[Row]) -> Columns:
    return {title: [row[key] for row in rows] for key, title in NAME_TITLES.items() if key in rows[0]}


def _metrics(rows: Sequence[Row], suffix: str, text: Callable[[Row, Metric], str]) -> Columns:
    def cell(row: Row, metric: Metric) -> str:
        if metric.key + suffix not in row:
            return "-"
        return f"{BEST} {text(row, metric)}" if metric.key in row.get("best", ()) else text(row, metric)

    shown = [metric for key, metric in METRICS.items() if any(key + suffix in row for row in rows)]
    return {metric.title: [cell(row, metric) for row in rows] for metric in shown}
