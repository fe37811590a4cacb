"""The tables of a comparison, as plain text in cells. The report sets all, and a paper gets the summaries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from MultiModalSegLib.evaluation.comparison import Comparison
from MultiModalSegLib.evaluation.metrics import METRICS, WARNED, Metric, Row
from MultiModalSegLib.evaluation.significance import SIGNIFICANT, p_text, tests_text
from MultiModalSegLib.evaluation.statistics import (
    defined,
    grouped,
    interval_text,
    limits_of_agreement,
    mean_and_sd,
    summarise,
    with_best,
)

_DICE, _DIFFERENCE = METRICS["dice"], METRICS["difference_ml"]
_SUMMARISED = ("dice", "hd95_mm", "surface_dice", "lesion_dice")


@dataclass(frozen=True)
class Cell:
    text: str
    strong: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    names: int = 1  # how many columns hold names, ahead of the numbers
    caption: str = ""


def summary_tables(comparison: Comparison) -> list[Table]:
    """A table for each of the main metrics and one for volumes, whose captions let each stand alone."""
    featured = with_best(comparison.featured(comparison.summary), "structure", suffix="_mean")
    summary = [row for group in grouped(featured, "structure").values() for row in group]
    tables = [_interval_table(comparison, summary, METRICS[key]) for key in _SUMMARISED]
    return [table for table in (*tables, _volume_table(comparison, summary)) if table.rows]


def _interval_table(comparison: Comparison, summary: Sequence[Row], metric: Metric) -> Table:
    rows = _with_figures(summary, metric)
    tests = [test for test in comparison.tests if test["metric"] == metric.key]
    p_values = {(test["structure"], test["model"]): test["p_holm"] for test in tests}
    body = []
    for row in rows:
        cells = [*_leading_cells(row, metric), Cell(_spread(row, metric), metric.key in row["best"])]
        cells.append(Cell(interval_text(row, metric)))
        if tests:
            p = p_values.get((row["structure"], row["model"]))
            cells.append(Cell("-") if p is None else Cell(p_text(p), p < SIGNIFICANT))
        body.append(cells)
    sentences = [
        "Mean ± standard deviation over n cases, and the mean's 95% confidence interval by Student's t, "
        "cut at the metric's range."
    ]
    if any(metric.key in row["best"] for row in rows):
        sentences.append(f"The best mean is bold{f', and so is p under {SIGNIFICANT}' if tests else ''}.")
    sentences += [tests_text(tests) if tests else "", metric.definition, *_caveats(comparison, rows, metric)]
    columns = ["Structure", "Model", "n", "Mean ± SD", "95% CI", *(["p"] if tests else [])]
    return Table(metric.title, columns, body, 2, " ".join(filter(None, sentences)))


def _volume_table(comparison: Comparison, summary: Sequence[Row]) -> Table:
    rows = _with_figures(summary, _DIFFERENCE)
    body = [
        [
            *_leading_cells(row, _DIFFERENCE),
            Cell(_DIFFERENCE.cell(row, _DIFFERENCE.text(row["difference_ml_mean"]))),
            Cell(interval_text(row, _DIFFERENCE)),
            Cell(_DIFFERENCE.span(*limits_of_agreement(row))),
        ]
        for row in rows
    ]
    method = (
        "The bias is the mean of the predicted less the reference volume over n cases, with its 95% "
        "confidence interval by Student's t. The limits of agreement lie 1.96 SD from it."
    )
    columns = ["Structure", "Model", "n", "Bias", "95% CI", "Limits"]
    caption = " ".join([method, *_caveats(comparison, rows, _DIFFERENCE)])
    return Table("Volume agreement (ml)", columns, body, 2, caption)


def _with_figures(summary: Sequence[Row], metric: Metric) -> list[Row]:
    """The rows of the structures for which any model has this metric."""
    shown = {row["structure"] for row in summary if row.get(f"{metric.key}_mean") is not None}
    return [row for row in summary if row["structure"] in shown]


def _leading_cells(row: Row, metric: Metric) -> list[Cell]:
    count = row["cases"] - row[f"{metric.key}_undefined"]
    return [Cell(row["structure"]), Cell(row["model"]), Cell(str(count))]


def _spread(row: Row, metric: Metric) -> str:
    """Without the count of undefined values, which the column n gives."""
    return mean_and_sd({**row, f"{metric.key}_undefined": 0}, metric)


def _caveats(comparison: Comparison, rows: Sequence[Row], metric: Metric) -> Iterator[str]:
    if any(row[f"{metric.key}_undefined"] for row in rows):
        yield "A lower n leaves out cases without a figure, as when a model failed or missed the structure."
    if any(row["warning"] or row["at_least"] for row in rows):
        yield f"{WARNED} marks a figure that a warning in the report affects."
    if failed := {failure.case for failure in comparison.failures if failure.model is None}:
        yield f"{len(failed)} more case(s) could not be scored."
    for (model,), own in grouped(comparison.featured(comparison.rows), "model").items():
        if seen := {row["case"] for row in own if row["trained_on"]}:
            yield f"{model} was trained on {len(seen)} of these cases."


def tests_table(tests: Sequence[Row], metric: Metric) -> Table:
    body = [
        [
            *(Cell(str(test[key])) for key in ("structure", "model", "cases")),
            Cell(metric.text(test["median_difference"])),
            Cell(metric.text(test["mean_difference"])),
            Cell(metric.span(test["ci_low"], test["ci_high"])),
            Cell(p_text(test["p"])),
            Cell(p_text(test["p_holm"]), test["p_holm"] < SIGNIFICANT),
        ]
        for test in tests
        if test["metric"] == metric.key
    ]
    columns = [
        "Structure",
        "Model",
        "Cases",
        "Median difference",
        "Mean difference",
        "95% CI",
        "p",
        "p (Holm)",
    ]
    return Table(f"{metric.title}, less that of {tests[0]['other']}", columns, body, 2)


def _pivot(title: str, rows: Sequence[Row], keys: Mapping[str, str], cells: Sequence[Cell]) -> Table:
    """A line for each value of `keys`, and a column for each structure."""
    structures = list(dict.fromkeys(row["structure"] for row in rows))
    lines: dict[tuple[str, ...], dict[str, Cell]] = {}
    for row, cell in zip(rows, cells, strict=True):
        lines.setdefault(tuple(row[key] for key in keys), {})[row["structure"]] = cell
    body = [
        [*map(Cell, names), *(line.get(s, Cell("-")) for s in structures)] for names, line in lines.items()
    ]
    return Table(title, [*keys.values(), *structures], body, len(keys))


def metric_table(summary: Sequence[Row], metric: Metric, title: str = "") -> Table:
    rows = _with_figures(summary, metric)
    cells = [Cell(mean_and_sd(row, metric), metric.key in row["best"]) for row in rows]
    return _pivot(title or metric.title, rows, {"model": "Model"}, cells)


def dice_table(rows: Sequence[Row], title: str) -> Table:
    """With each case's mean over the columns as a last column, as papers give it."""
    means = [
        {
            **group[0],
            "structure": "Mean of these",
            "warning": any(row["warning"] for row in group),
            "dice": fmean(scores) if len(scores) == len(group) else None,
        }
        for group in grouped(rows, "case", "model").values()
        for scores in [defined(group, "dice")]
    ]
    summary = with_best(summarise([*rows, *means], "model", "structure"), "structure", suffix="_mean")
    return metric_table(summary, _DICE, title)


def absent_table(summary: Sequence[Row]) -> Table:
    columns = ["Model", "Structure", "Present in", "Dice where present", "Missed entirely", "Absent from"]
    columns += ["Found though absent", "Mean false volume (ml)"]
    body = [
        [
            Cell(str(value))
            for value in (
                *(row[key] for key in ("model", "structure", "present")),
                _DICE.text(row["dice_where_present"]),
                *(row[key] for key in ("missed", "absent", "false_positives")),
                METRICS["predicted_ml"].text(row["false_positive_ml"]),
            )
        ]
        for row in summary
        if row["absent"] or row["missed"]
    ]
    return Table("Absent and missed structures", columns, body, 2)


def agreement_table(summary: Sequence[Row]) -> Table:
    cells = [Cell(mean_and_sd(row, _DICE)) for row in summary]
    return _pivot("Dice between models", summary, {"model": "Model", "other": "Against"}, cells)


def cases_table(rows: Sequence[Row]) -> Table:
    named = [
        {**row, "model": f"{row['model']} (trained on it)"} if row["trained_on"] else row for row in rows
    ]
    cells = [Cell(_DICE.cell(row), "dice" in row["best"]) for row in rows]
    return _pivot("Dice of each case", named, {"case": "Case", "model": "Model"}, cells)


def contenders_table(comparison: Comparison) -> Table:
    body = []
    for contender in comparison.contenders:
        entries = [
            entry for case in comparison.cases for entry in case.entries if entry.model == contender.name
        ]
        seconds = [entry.seconds for entry in entries if entry.seconds is not None]
        known = [entry.trained_on for entry in entries if entry.trained_on is not None]
        texts = (
            contender.name,
            contender.kind,
            f"{len(entries)} of {len(comparison.cases)}",
            str(sum(known)) if known else "unknown",
            f"{fmean(seconds):.1f}" if seconds else "-",
        )
        body.append([Cell(text) for text in texts])
    return Table("", ["Model", "Kind", "Cases done", "Cases trained on", "Seconds a case"], body, 2)
