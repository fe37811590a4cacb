"""Measure the structures and lesions of a segmentation, or of a folder of them."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import (
    BAD_INPUT,
    CommandResult,
    as_flag,
    cases_to_look_at,
    function_text,
    table,
)
from MultiModalSegLib.data.declaration import Measures, declarations
from MultiModalSegLib.messages import require
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import Reporter

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.results import MeasuredCase

_MOST_LESIONS = 10  # of each structure; the files get them all


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("labels", metavar="LABELS", help="a label map or segmentation, or a folder of them")
    parser.add_argument(
        "--scan", help="what the labels lie on: a file, a DICOM folder, or a folder of the case or the cohort"
    )
    parser.add_argument("--json", metavar="FILE", help="write a row for each structure and lesion")
    parser.add_argument("--csv", metavar="FILE", help="write a spreadsheet of them, with the warnings")
    parser.add_argument("--report", metavar="FILE", help="write a .pdf or .html page for each case")
    parser.add_argument(
        "--identifiers", action="store_true", help="name the patient and the date in the report, from DICOM"
    )
    parser.add_argument("--height", type=float, metavar="CM", help="to index a heart to the body surface")
    parser.add_argument("--weight", type=float, metavar="KG", help="likewise")
    options.add_named_inputs(parser)
    options.add_series(parser)
    options.add_task(parser)
    options.add_matching(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    named = options.named_files(arguments.input, "input")
    require(not (named and arguments.scan), "Give either --scan, or files with options such as --flair.")
    with collector_paused():
        from MultiModalSegLib.workflows.measure import measure

    result = measure(
        arguments.labels,
        scan=arguments.scan or named,
        series=options.named_files(arguments.series, "series", "NUMBER"),
        json=arguments.json,
        csv=arguments.csv,
        report=arguments.report,
        identifiers=arguments.identifiers,
        height_cm=arguments.height,
        weight_kg=arguments.weight,
        task=arguments.task,
        **options.matching(arguments),
        reporter=reporter,
    )
    paragraphs = list(map(describe, result.cases))
    if result.failures or (len(result.cases) > 1 and result.to_look_at):
        paragraphs.append(cases_to_look_at(result.to_look_at))
    return CommandResult("\n\n".join(paragraphs), result, BAD_INPUT if result.failures else 0)


def describe(case: "MeasuredCase") -> str:
    from MultiModalSegLib.reports.measure_tables import lesion_table, structure_table

    declared = declarations()[case.task].measures if case.task in declarations() else Measures()
    warned = {note.subject for note in case.notes if note.is_warning}
    structures = structure_table(case.measures, warned)
    lesions, others = lesion_table(case.measures, declared.size_rule, _MOST_LESIONS)
    lines = [f"{case.case}: {case.file} ({case.convention})", table(structures)]
    lines += function_text(case.function, warned, case.body)
    lines += ["", table(lesions)] if lesions else []
    lines += filter(None, [others, f"Body surface: {case.body}" if case.body else ""])
    return "\n".join([*lines, *(note.text(as_flag) for note in case.notes)]).replace("²", "2")
