"""Compare models and segmentations, against reference labels or with each other."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import TYPE_CHECKING

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import (
    BAD_INPUT,
    CommandResult,
    as_flag,
    case_table,
    cases_to_look_at,
    inputs_text,
    notes_beside_inputs,
    readings_text,
    summary_table,
    table,
)
from MultiModalSegLib.evaluation.metrics import HD95_DEFINITION, METRICS
from MultiModalSegLib.progress import Reporter

if TYPE_CHECKING:
    from MultiModalSegLib.evaluation.comparison import Comparison


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument("-o", "--output", required=True, help="a folder; running again into it resumes")
    parser.add_argument("--model", action="append", default=[], help="a name or folder; repeat for each")
    parser.add_argument(
        "--segmentation", action="append", metavar="NAME=FILE", help="labels made elsewhere, or their folder"
    )
    parser.add_argument(
        "--reference", metavar="FILE", help="or a folder; default: the labels beside the scans"
    )
    parser.add_argument(
        "--members",
        action=BooleanOptionalAction,
        help="also score each member of a model (a folder's default)",
    )
    parser.add_argument("--ensemble", action="store_true", help="also score the ensemble of all the models")
    parser.add_argument(
        "--baseline", metavar="NAME", help="what the others are tested against; default: the first"
    )
    parser.add_argument(
        "--test-members", action="store_true", help="also put the members into the tests and figures"
    )
    parser.add_argument(
        "--no-report", dest="report", action="store_false", help="write no report.html and no figures"
    )
    options.add_matching(parser, "MODEL")
    options.add_task(parser)
    options.add_reading(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    from MultiModalSegLib.workflows.compare import compare

    result = compare(
        options.inputs(arguments, required=bool(arguments.model)),
        arguments.output,
        models=arguments.model,
        task=arguments.task,
        segmentations=options.named_files(arguments.segmentation, "segmentation"),
        reference=arguments.reference,
        members=arguments.members,
        ensemble=arguments.ensemble,
        baseline=arguments.baseline,
        test_members=arguments.test_members,
        **options.matching(arguments),
        report=arguments.report,
        device=arguments.device,
        **options.reading(arguments),
        reporter=reporter,
    )
    return CommandResult(_describe(result), result, BAD_INPUT if result.failures else 0)


def _describe(result: "Comparison") -> str:
    paragraphs = [readings_text({case.case: case.readings for case in result.cases})]
    for heading, rows, summary, keys in (
        ("Against the reference", result.rows, result.summary, ("model", "structure")),
        (
            "Agreement, without a reference",
            result.agreement,
            result.agreement_summary,
            ("model", "other", "structure"),
        ),
    ):
        if rows:
            text = case_table(rows, *keys) if len(result.cases) == 1 else summary_table(summary, *keys)
            paragraphs.append(f"{heading}:\n{text}")
    if result.tests:
        paragraphs.append(_tests(result))
    remarks = []
    for case in result.cases:
        if case.inputs:
            remarks += [f"{case.case}:", *inputs_text(case.inputs)]
        remarks += [note.prefixed(f"{case.case}: ").text(as_flag) for note in notes_beside_inputs(case.notes)]
    remarks.append(HD95_DEFINITION)
    for contender in result.contenders:
        seen = [c.case for c in result.cases for e in c.entries if e.model == contender.name and e.trained_on]
        if seen and not contender.member_of:
            remarks.append(f"{contender.name} was trained on {len(seen)} of these cases, which flatters it.")
    written = dict.fromkeys(path.parent if "/" in name else path for name, path in result.files.items())
    paragraphs += ["\n".join(remarks), "\n".join(f"Wrote {path}" for path in written)]
    if result.failures or len(result.cases) > 1:
        paragraphs.append(cases_to_look_at(result.to_look_at) or "No case failed, and none has a warning.")
    return "\n\n".join(filter(None, paragraphs))


def _tests(result: "Comparison") -> str:
    from MultiModalSegLib.evaluation.significance import tests_text
    from MultiModalSegLib.reports.comparison_tables import tests_table

    dice = tests_table(result.tests, METRICS["dice"])
    lines = [dice.columns, *([cell.text for cell in row] for row in dice.rows)]
    return f"{dice.title}:\n{table(lines)}\n{tests_text(result.tests)}"
