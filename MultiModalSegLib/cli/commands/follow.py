"""Follow one patient's lesions over two or more exams."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import CommandResult, as_flag, inputs_text, notes_beside_inputs, table
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import Reporter

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.follow_results import FollowResult

_MOST_LESIONS = 10  # of each structure; the files get them all


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "exams", nargs="+", metavar="EXAM", help="each exam's folder or file, the earliest first"
    )
    parser.add_argument(
        "-o", "--output", required=True, metavar="FOLDER", help="gets the figures and the report"
    )
    each: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument(
        "--dates", metavar="YYYY-MM-DD", help="one for each exam, in place of DICOM's; - for none", **each
    )
    parser.add_argument(
        "--labels", metavar="FILE", help="one for each exam, in place of segmenting it; - for none", **each
    )
    parser.add_argument("--format", default="nii.gz", help="the ending of the label files and maps")
    parser.add_argument(
        "--identifiers", action="store_true", help="name the patient and the dates in the report"
    )
    parser.add_argument(
        "--model", action="append", default=[], help="a name or folder; repeat for an ensemble"
    )
    options.add_matching(parser, cohort=False)
    options.add_scan_choices(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    with collector_paused():
        from MultiModalSegLib.workflows.follow import follow

    result = follow(
        arguments.exams,
        arguments.output,
        dates=arguments.dates,
        labels=arguments.labels,
        model=arguments.model,
        device=arguments.device,
        order=arguments.order,
        series=options.named_files(arguments.series, "series", "NUMBER"),
        **options.matching(arguments),
        file_format=arguments.format,
        identifiers=arguments.identifiers,
        force=arguments.force,
        reporter=reporter,
    )
    return CommandResult(describe(result), result)


def describe(result: "FollowResult") -> str:
    from MultiModalSegLib.reports import change_tables

    course, lines = result.course, []
    for exam, labels in zip(course.exams, result.labels, strict=True):
        lines += [f"{exam.title}: {exam.case}, labels in {labels}", *inputs_text(exam.inputs)]
    lines += ["", table(change_tables.course_table(course))]
    for heading, changes in change_tables.comparisons(course).items():
        cells, others = change_tables.lesion_table(changes, _MOST_LESIONS)
        lines += ["", f"{heading}:", table(cells), *filter(None, [others])] if cells else []
    if thresholds := change_tables.threshold_table(course):
        lines += ["", table(thresholds)]
    lines += ["", *(note.text(as_flag) for note in notes_beside_inputs(course.all_notes))]
    lines += course.caveats(builtin_task(course.task))
    return "\n".join([*lines, f"The report is {result.report}."]).replace("²", "2")
