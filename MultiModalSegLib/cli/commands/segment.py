"""Segment a brain tumour or a heart, in one case or a cohort."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import (
    BAD_INPUT,
    CommandResult,
    as_flag,
    cases_to_look_at,
    function_text,
    inputs_text,
    notes_beside_inputs,
    table,
)
from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import Reporter

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.results import SegmentedCase


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        help="a .nii.gz, .nrrd, .seg.nrrd or .dcm (DICOM SEG) file, or a folder",
    )
    parser.add_argument("--format", default="nii.gz", help="the ending of files in an output folder")
    parser.add_argument(
        "--model", action="append", default=[], help="a name or folder; repeat for an ensemble"
    )
    parser.add_argument("--mask", metavar="FILE", help="your own brain mask, in place of the automatic one")
    parser.add_argument("--save-mask", metavar="FILE", help="also write the brain mask that was used")
    parser.add_argument(
        "--save-uncertainty", metavar="OUT", help="also write how far the model's answers disagree"
    )
    parser.add_argument(
        "--save-probabilities", metavar="OUT", help="also write a 4D NIfTI file of each class's probability"
    )
    parser.add_argument(
        "--save-registered", metavar="FOLDER", help="also write the registered scans and their transforms"
    )
    parser.add_argument(
        "--roi",
        nargs=6,
        type=float,
        metavar=("X", "Y", "Z") * 2,
        help="two corners of a box to work in, in LPS mm",
    )
    parser.add_argument(
        "--mirror", action="store_true", help="also average the answers for mirror images; up to 8x as slow"
    )
    options.add_cases(parser)
    options.add_task(parser)
    options.add_reading(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    inputs = options.inputs(arguments)

    with collector_paused():
        from MultiModalSegLib.workflows.segment import segment

    result = segment(
        inputs,
        arguments.output,
        model=arguments.model,
        task=arguments.task,
        device=arguments.device,
        **options.reading(arguments),
        file_format=arguments.format,
        mask=arguments.mask,
        save_mask=arguments.save_mask,
        save_uncertainty=arguments.save_uncertainty,
        save_probabilities=arguments.save_probabilities,
        save_registered=arguments.save_registered,
        roi_lps_mm=arguments.roi,
        mirror=arguments.mirror,
        cases=arguments.cases,
        keep=False,
        reporter=reporter,
    )
    paragraphs = [describe(case) for case in result.cases]
    if result.failures or len(result.cases) > 1:
        paragraphs.append(cases_to_look_at(result.to_look_at) or "No case failed, and none has a warning.")
    if sheets := [str(path) for path in (result.spreadsheet, result.contact_sheet) if path]:
        paragraphs.insert(-1, f"The whole cohort: {' and '.join(sheets)}")
    return CommandResult(
        "\n\n".join(paragraphs), result.without_labels(), BAD_INPUT if result.failures else 0
    )


def describe(case: "SegmentedCase") -> str:
    heading = f"{case.case}: {case.output} ({' + '.join(case.models)} on {case.device}, {case.seconds:.1f} s)"
    warned = {note.subject for note in case.notes if note.is_warning}
    rows = [
        (
            f"  {volume.structure}",
            volume.title,
            f"{'at least ' if volume.at_least else ''}{volume.ml:.1f} ml".rjust(18),
            WARNED if volume.structure in warned else "",
        )
        for volume in case.volumes
    ]
    function = function_text(case.function, warned, case.body)
    notes = [note.text(as_flag) for note in notes_beside_inputs(case.notes)]
    moves = [f"  {name} was {movement}" for name, movement in case.moved.items()]
    return "\n".join([heading, *inputs_text(case.inputs), *moves, table(rows), *function, *notes])
