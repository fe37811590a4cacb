"""What a comparison writes for people to read: the report, and the tables and figures for a paper."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.reading import read_scans
from MultiModalSegLib.evaluation.comparison import Comparison
from MultiModalSegLib.evaluation.error_maps import hardest_view
from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.statistics import defined, grouped
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.messages import InputError, notes_of
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.reports.comparison_tables import summary_tables
from MultiModalSegLib.reports.typesetting import latex_of, markdown_of
from MultiModalSegLib.storage import whole_or_nothing
from MultiModalSegLib.workflows.comparison.cases import ComparisonPlan, answers_to
from MultiModalSegLib.workflows.comparison.saved import SavedFile, remove_untouched

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT = "report.html"
_FIGURES = "figures"
_WORST_CASES = 3


def write_paper_tables(comparison: Comparison, folder: Path, reporter: Reporter) -> Comparison:
    """An earlier run's tables and figures go first, so that none is outdated, unless they were edited."""
    remove_untouched([*folder.glob("summary*"), *folder.glob(f"{_FIGURES}/*")])
    tables = summary_tables(comparison)
    texts = {"summary.tex": latex_of(tables), "summary.md": markdown_of(tables)} if tables else {}
    files = {name: _saved(text.encode(), folder / name, reporter) for name, text in texts.items()}
    return replace(comparison, files=comparison.files | files)


def write_report_and_figures(
    comparison: Comparison,
    cases: Mapping[str, Case],
    plan: ComparisonPlan,
    settled: Collection[Convention],
    places: Sequence[Path],
    reporter: Reporter,
) -> Comparison:
    from MultiModalSegLib.reports.comparison import cohort_figures, write_report
    from MultiModalSegLib.reports.figures import rendered

    plots = cohort_figures(comparison)
    worst = dict(_worst_figures(comparison, cases, plan, settled, reporter))
    write_report(plan.output / REPORT, comparison, plots, worst, places)
    files = {REPORT: plan.output / REPORT}
    numbered = {f"worst-case{number}": figure for number, figure in enumerate(worst.values(), 1)}
    for stem, figure in (plots | numbered).items():
        for ending in ("svg", "pdf"):
            name = f"{_FIGURES}/{stem}.{ending}"
            files[name] = _saved(rendered(figure, ending), plan.output / name, reporter)
    return replace(comparison, files=comparison.files | files)


def _saved(content: bytes, path: Path, reporter: Reporter) -> Path:
    saved = SavedFile.at_or_beside(path, holds_work=Path.exists)
    with whole_or_nothing(saved.path) as draft:
        draft.write_bytes(content)
    saved.write_record({})
    for note in saved.notes:
        reporter.notice(note)
    return saved.path


def _worst_figures(
    comparison: Comparison,
    cases: Mapping[str, Case],
    plan: ComparisonPlan,
    settled: Collection[Convention],
    reporter: Reporter,
) -> Iterator[tuple[str, "Figure"]]:
    from MultiModalSegLib.reports.figures import side_by_side

    plan = replace(plan, contenders=[one for one in plan.contenders if one.name in comparison.tested])
    references = {compared.case: compared.reference for compared in comparison.cases}
    rows = comparison.featured(comparison.rows)
    by_case = grouped(rows, "case")
    for name in _worst_cases(rows):
        try:
            answers = answers_to(cases[name], references[name], plan, settled, SILENT)  # finds saved labels
            assert answers.reference
            task = answers.reference.task
            inputs, structures = hardest_view(task, by_case[name,])
            title, scan = _backdrop(cases[name], task, inputs)
            yield name, side_by_side(scan, title, structures, answers.reference, answers.labellings)
        except Exception as error:
            reporter.notice(notes_of(error)[0].prefixed(f"The report has no picture of {name}. "))


def _worst_cases(rows: Sequence[Row]) -> list[str]:
    """The cases with the lowest mean Dice overall, and each contender's worst case."""
    ranked = sorted(
        (fmean(scores), model, case)
        for (model, case), group in grouped(rows, "model", "case").items()
        if (scores := defined(group, "dice"))
    )
    worst = {model: case for _, model, case in reversed(ranked)}
    cases = list(dict.fromkeys(case for _, _, case in ranked))
    return [case for place, case in enumerate(cases) if place < _WORST_CASES or case in worst.values()]


def _backdrop(case: Case, task: Task, wished: Sequence[str]) -> tuple[str, Volume | None]:
    """A wished scan with its title, registered to the first, on which the labels lie; or else the first.

    Where no model ran, scans may be missing or unreadable.
    """
    from MultiModalSegLib.spatial.movement import moved_back
    from MultiModalSegLib.workflows.case_report import movement_to_first

    titles = {item.name: item.title for item in task.inputs if item.name in case.scans}
    first = next(iter(titles), "")
    for name in (name for name in (*wished, first) if name in titles):
        with suppress(InputError):
            scans = read_scans(case, task, list(dict.fromkeys([first, name])))
            scan = scans[name].volume
            movement = None if name == first else movement_to_first({first: scans[first].volume}, name, scan)
            return titles[name], moved_back(scan, movement) if movement else scan
    return "Labels alone", None
