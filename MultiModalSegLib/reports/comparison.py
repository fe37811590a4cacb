"""A comparison as one HTML page that needs no other file, and no script."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from MultiModalSegLib import __version__
from MultiModalSegLib.evaluation import lesions
from MultiModalSegLib.evaluation.comparison import Comparison
from MultiModalSegLib.evaluation.metrics import HD95_DEFINITION, METRICS, SURFACE_DICE_DEFINITION, WARNED
from MultiModalSegLib.evaluation.significance import TESTED_METRICS, tests_text
from MultiModalSegLib.labels.labelling import digest
from MultiModalSegLib.messages import unworded
from MultiModalSegLib.reports import comparison_tables as tables
from MultiModalSegLib.reports.figures import box_plots, rendered, volume_agreement
from MultiModalSegLib.reports.paths import without_paths
from MultiModalSegLib.storage import whole_or_nothing

_PLOTTED = ("dice", "hd95_mm")
_VOLUMES = "volumes"


def cohort_figures(comparison: Comparison) -> dict[str, Figure]:
    """By the stems of their files. A single case has none."""
    rows = comparison.featured(comparison.rows)
    if len({row["case"] for row in rows}) < 2:
        return {}
    return {key: box_plots(rows, METRICS[key]) for key in _PLOTTED} | {_VOLUMES: volume_agreement(rows)}


def write_report(
    target: Path,
    comparison: Comparison,
    plots: Mapping[str, Figure],
    worst_cases: Mapping[str, Figure],
    places: Sequence[Path],
) -> None:
    """`plots` are the `cohort_figures`. `places` are the files that the comparison's messages may name."""
    rows, summary, tests = comparison.rows, comparison.summary, comparison.tests
    seen = {row["case"] for row in rows if row["trained_on"]}
    unseen = [row for row in rows if row["case"] not in seen] if seen else []
    by_metric = {metric.key: tables.metric_table(summary, metric) for metric in comparison.metrics}
    leading = [tables.dice_table(rows, "Dice"), by_metric["hd95_mm"]] if rows else []
    if unseen:
        leading.insert(1, tables.dice_table(unseen, "Dice on the cases that no model was trained on"))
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
        contenders=tables.contenders_table(comparison),
        leading=leading,
        others=[table for key, table in by_metric.items() if key not in _PLOTTED and table.rows],
        absent=tables.absent_table(summary),
        intervals=tables.summary_tables(comparison) if plots else [],
        plots={METRICS[key].title: _embedded(plots[key]) for key in _PLOTTED if plots},
        volumes=_embedded(plots[_VOLUMES]) if plots else "",
        tests=[tables.tests_table(tests, METRICS[key]) for key in TESTED_METRICS if tests],
        tests_text=tests_text(tests) if tests else "",
        worst_cases={case: _embedded(figure) for case, figure in worst_cases.items()},
        agreement=tables.agreement_table(comparison.agreement_summary),
        cases=tables.cases_table(rows),
        readings=digest({case.case: case.readings for case in comparison.cases}),
        hd95=HD95_DEFINITION,
        surface_dice=SURFACE_DICE_DEFINITION,
        lesions=lesions if rows and "lesion_dice" in rows[0] else None,
    )
    with whole_or_nothing(target) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _embedded(figure: Figure) -> str:
    return "data:image/png;base64," + b64encode(rendered(figure)).decode()
