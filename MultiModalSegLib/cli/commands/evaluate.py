"""Score a segmentation against a reference, or a folder of them against a folder."""

from argparse import ArgumentParser, Namespace

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import (
    BAD_INPUT,
    CommandResult,
    case_table,
    cases_to_look_at,
    readings_text,
    summary_table,
)
from MultiModalSegLib.evaluation.metrics import HD95_DEFINITION
from MultiModalSegLib.progress import Reporter


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("prediction", metavar="PREDICTION", help="a label map or segmentation, or a folder")
    parser.add_argument("reference", metavar="REFERENCE", help="likewise")
    parser.add_argument("--json", metavar="FILE", help="write a row for each case and structure")
    parser.add_argument("--csv", metavar="FILE", help="write the same rows as a table")
    options.add_task(parser)
    options.add_matching(parser, "prediction")


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    from MultiModalSegLib.workflows.evaluate import evaluate

    result = evaluate(
        arguments.prediction,
        arguments.reference,
        task=arguments.task,
        json=arguments.json,
        csv=arguments.csv,
        **options.matching(arguments),
        reporter=reporter,
    )
    paragraphs = [
        readings_text(result.readings),
        case_table(result.rows, "structure")
        if len(result.readings) == 1
        else summary_table(result.summary, "structure"),
        HD95_DEFINITION,
    ]
    if result.failures or (result.to_look_at and len(result.readings) > 1):
        paragraphs.append(cases_to_look_at(result.to_look_at))
    return CommandResult("\n\n".join(paragraphs), result, BAD_INPUT if result.failures else 0)
