"""Segment a brain tumour or a heart, in one case or a cohort."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.outcome import BAD_INPUT, Outcome, table
from MultiModalSegLib.imaging.tasks import builtin_tasks
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.schema import require

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.segment import SegmentedCase


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help="one case's files, or a cohort")
    for task in builtin_tasks().values():
        for item in task.inputs:
            parser.add_argument(
                f"--{item.name}",
                dest="input",
                action="append",
                type=f"{item.name}={{}}".format,
                metavar="FILE",
                help=f"{task.title}: {item.title}",
            )
    parser.add_argument("--input", action="append", metavar="NAME=FILE", help="an input of your own task")
    parser.add_argument(
        "-o", "--output", required=True, help="a .nii.gz, .nrrd or .seg.nrrd file, or a folder"
    )
    parser.add_argument("--format", default="nii.gz", help="the ending of files in an output folder")
    parser.add_argument(
        "--model", action="append", default=[], help="a name or folder; repeat for an ensemble"
    )
    options.add_modality(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> Outcome:
    inputs: dict[str, str] = {}
    for text in arguments.input or ():
        name, _, path = text.partition("=")
        require(path, f"--input takes NAME=FILE, not {text!r}.")
        require(name not in inputs, f"The input {name} is given twice. Give it once.")
        inputs[name] = path
    require(
        bool(inputs) != bool(arguments.folder), "Give either a folder, or files with options such as --flair."
    )

    from MultiModalSegLib.workflows.segment import segment

    result = segment(
        arguments.folder or inputs,
        arguments.output,
        model=arguments.model,
        device=arguments.device,
        modality=arguments.modality,
        file_format=arguments.format,
        reporter=reporter,
    )
    paragraphs = [describe(case) for case in result.cases]
    if result.failures:
        listed = (f"  {failure.case}: {failure.message}" for failure in result.failures)
        paragraphs.append("\n".join([f"{len(result.failures)} case(s) could not be segmented:", *listed]))
    value = asdict(replace(result, cases=tuple(replace(case, labels=None) for case in result.cases)))
    return Outcome("\n\n".join(paragraphs), value, BAD_INPUT if result.failures else 0)


def describe(case: "SegmentedCase") -> str:
    heading = f"{case.case}: {case.output} ({' + '.join(case.models)} on {case.device}, {case.seconds:.1f} s)"
    rows = [(f"  {volume.structure}", volume.title, f"{volume.ml:7.1f} ml") for volume in case.volumes]
    return "\n".join([heading, table(rows), *case.notes])
