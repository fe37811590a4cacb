"""A comparison as one HTML page that needs no other file, and no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from MultiModalSegLib import __version__
from MultiModalSegLib.evaluation import lesions, surfaces
from MultiModalSegLib.evaluation.comparison import Comparison
from MultiModalSegLib.evaluation.metrics import HD95_DEFINITION, METRICS, WARNED, Metric, Row
from MultiModalSegLib.evaluation.statistics import (
    TESTED_METRICS,
    defined,
    grouped,
    mean_and_sd,
    summarise,
    with_best,
)
from MultiModalSegLib.labels.labelling import digest
from MultiModalSegLib.messages import unworded
from MultiModalSegLib.reports.figures import box_plots, png_of
from MultiModalSegLib.reports.paths import without_paths
from MultiModalSegLib.storage import whole_or_nothing

_DICE = METRICS["dice"]
_PLOTTED = ("dice", "hd95_mm")
_SIGNIFICANT = 0.05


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


def write_report(
    target: Path, comparison: Comparison, worst_cases: Mapping[str, Figure], places: Sequence[Path]
) -> None:
    """`places` are the files that the comparison read and wrote, which its messages may name."""
    rows, summary = comparison.rows, comparison.summary
    seen = {row["case"] for row in rows if row["trained_on"]}
    unseen = [row for row in rows if row["case"] not in seen] if seen else []
    by_metric = {metric.key: _metric_table(summary, metric) for metric in comparison.metrics}
    leading = [_dice_table(rows, "Dice"), by_metric["hd95_mm"]] if rows else []
    if unseen:
        leading.insert(1, _dice_table(unseen, "Dice on the cases that no model was trained on"))
    several = len({row["case"] for row in rows}) > 1
    template = Path(__file__).with_name("comparison.html").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(template).render(
        comparison=comparison,
        say=lambda note: without_paths(note.text(unworded), places),
        warned=WARNED,
        version=__version__,
        seen=sorted(seen),
        unreferenced=[case.case for case in comparison.cases if not case.reference],
        contenders=_contenders_table(comparison),
        leading=leading,
        others=[table for key, table in by_metric.items() if key not in _PLOTTED and table.rows],
        absent=_absent_table(summary),
        plots={METRICS[key].title: _embedded(box_plots(rows, METRICS[key])) for key in _PLOTTED if several},
        tests=[_tests_table(comparison.tests, METRICS[key]) for key in TESTED_METRICS if comparison.tests],
        worst_cases={case: _embedded(figure) for case, figure in worst_cases.items()},
        agreement=_agreement_table(comparison.agreement_summary),
        cases=_cases_table(rows),
        readings=digest({case.case: case.readings for case in comparison.cases}),
        hd95=HD95_DEFINITION,
        tolerance_mm=surfaces.SURFACE_TOLERANCE_MM,
        lesions=lesions if rows and "lesion_dice" in rows[0] else None,
    )
    with whole_or_nothing(target) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _embedded(figure: Figure) -> str:
    return "data:image/png;base64," + b64encode(png_of(figure)).decode()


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


def _metric_table(summary: Sequence[Row], metric: Metric, title: str = "") -> Table:
    shown = {row["structure"] for row in summary if row.get(f"{metric.key}_mean") is not None}
    rows = [row for row in summary if row["structure"] in shown]
    cells = [Cell(mean_and_sd(row, metric), metric.key in row["best"]) for row in rows]
    return _pivot(title or metric.title, rows, {"model": "Model"}, cells)


def _dice_table(rows: Sequence[Row], title: str) -> Table:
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
    return _metric_table(summary, _DICE, title)


def _absent_table(summary: Sequence[Row]) -> Table:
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


def _tests_table(tests: Sequence[Row], metric: Metric) -> Table:
    rows = [test for test in tests if test["metric"] == metric.key]
    cells = [
        Cell(
            f"{test['median_difference']:+.{metric.decimals}f}, p = {test['p_holm']:.2g}"
            + (f" ({test['cases']} cases)" if test["left_out"] else ""),
            test["p_holm"] < _SIGNIFICANT,
        )
        for test in rows
    ]
    return _pivot(metric.title, rows, {"model": "Model", "other": "Against"}, cells)


def _agreement_table(summary: Sequence[Row]) -> Table:
    cells = [Cell(mean_and_sd(row, _DICE)) for row in summary]
    return _pivot("Dice between models", summary, {"model": "Model", "other": "Against"}, cells)


def _cases_table(rows: Sequence[Row]) -> Table:
    named = [
        {**row, "model": f"{row['model']} (trained on it)"} if row["trained_on"] else row for row in rows
    ]
    cells = [Cell(_DICE.cell(row), "dice" in row["best"]) for row in rows]
    return _pivot("Dice of each case", named, {"case": "Case", "model": "Model"}, cells)


def _contenders_table(comparison: Comparison) -> Table:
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
