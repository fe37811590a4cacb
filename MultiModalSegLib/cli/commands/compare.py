"""Compare models and segmentations, against reference labels or with each other.

The outcome's value is the same for one case and for a cohort. Paths are absolute if they were given so, and
whatever is undefined is null.

contenders  [{name, kind, member_of}] in the order to show them. `kind` is model, member, ensemble or
            segmentation. Everywhere below, `model` holds a contender's name.
metrics     [{key, title, best, decimals}], the columns of the rows. `best` is high, low, zero (nearest to
            it), or null for a volume or count that does not judge.
cases       [{case, reference, structures, entries, readings, disagreement_map}]
  entries   [{model, file, seconds, device, resumed, trained_on, notes, error_map}] for the contenders that
            could do the case. `file` is a model's .seg.nrrd, or a segmentation's own file. `seconds` leaves
            out reading and loading; where `resumed`, it is the earlier run's.
  readings  [{source, file, convention, notes, matches: [{segment, key, structure, by}]}] for "reference"
            and each contender. `by` is choice, term, name, value, or null where nothing matched. To change a
            match, run again with `--match KEY=STRUCTURE`, taking one of `structures` or "none"; into the
            same output folder, no model runs again. A changed value no longer shows its file's convention,
            so send the other matches of that source too.
  error_map, disagreement_map
            .seg.nrrd files, written when there is one case: the first with a reference (Missed, Extra, Wrong
            label), the second without (Labelled by only some, Labelled differently).
rows        [{case, model, structure, <metric>..., worst_lps_mm, trained_on, seconds, convention, best}].
            `worst_lps_mm` is the point of the worst error, null if there is none. `best` lists the metrics
            in which the row leads its case and structure. A contender that failed has rows of nulls.
summary     [{model, structure, cases, <metric>_mean, _sd, _median, _undefined..., best, present, missed,
            dice_where_present, absent, false_positives, false_positive_ml}]
tests       [{metric, structure, model, other, cases, left_out, median_difference, p, p_holm}]
agreement   [{case, model, other, structure, <metric>..., worst_lps_mm}] for cases without a reference, with
            `other` in the reference's place; `agreement_summary` is to them as `summary` is to `rows`.
failures    [{case, model, notes}]; `model` is null where the whole case failed. Any makes the exit code 2.
files       the tables and the report by name, such as "scores.csv" and "report.html".
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import (
    BAD_INPUT,
    CommandResult,
    as_flag,
    case_table,
    failures_text,
    readings_text,
    summary_table,
)
from MultiModalSegLib.evaluation.metrics import HD95_DEFINITION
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
    parser.add_argument("--no-report", dest="report", action="store_false", help="write no report.html")
    options.add_matching(parser, "CONTENDER")
    options.add_reading(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    from MultiModalSegLib.workflows.compare import compare

    result = compare(
        options.inputs(arguments, required=bool(arguments.model)),
        arguments.output,
        models=arguments.model,
        segmentations=options.named_files(arguments.segmentation, "segmentation"),
        reference=arguments.reference,
        members=arguments.members,
        ensemble=arguments.ensemble,
        **options.matching(arguments),
        report=arguments.report,
        device=arguments.device,
        **options.reading(arguments),
        reporter=reporter,
    )
    return CommandResult(_describe(result), asdict(result), BAD_INPUT if result.failures else 0)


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
    remarks = [  # what all contenders share is about the scans, such as the series that were taken
        f"{case.case}: {note.text(as_flag)}"
        for case in result.cases
        if (noted := [entry.notes for entry in case.entries if entry.device])
        for note in noted[0]
        if all(note in notes for notes in noted)
    ]
    remarks.append(HD95_DEFINITION)
    for contender in result.contenders:
        seen = [c.case for c in result.cases for e in c.entries if e.model == contender.name and e.trained_on]
        if seen and not contender.member_of:
            remarks.append(f"{contender.name} was trained on {len(seen)} of these cases, which flatters it.")
    paragraphs += ["\n".join(remarks), "\n".join(f"Wrote {path}" for path in result.files.values())]
    if result.failures:
        paragraphs.append(failures_text(result.failures, "result(s) are missing"))
    return "\n\n".join(filter(None, paragraphs))
