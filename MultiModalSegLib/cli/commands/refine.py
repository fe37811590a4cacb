"""Correct a segmentation by clicks, in the order that they are given."""

from argparse import Action, ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import CommandResult, as_flag, table
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import Reporter


class _AddClick(Action):
    def __call__(
        self, parser: ArgumentParser, arguments: Namespace, values: Any, flag: str | None = None
    ) -> None:
        structure, *numbers = values
        try:
            place = tuple(map(float, numbers))
        except ValueError as error:
            raise InputError(
                f"{flag} takes a structure and three numbers, not {' '.join(values)}."
            ) from error
        arguments.clicks = [*arguments.clicks, Click.of((self.const, structure, place))]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--labels", required=True, help="the segmentation to correct")
    options.add_inputs(parser)
    for action, meaning in (("add", "is missing"), ("remove", "is wrong")):
        parser.add_argument(
            f"--{action}",
            action=_AddClick,
            const=action,
            dest="clicks",
            default=[],
            nargs=4,
            metavar=("STRUCTURE", "X", "Y", "Z"),
            help=f"a place, in LPS mm, where a structure or region {meaning}; repeat for more",
        )
    parser.add_argument("-o", "--output", required=True, help="a .nii.gz, .nrrd, .seg.nrrd or .dcm file")
    parser.add_argument("--model", help="a click model's name or folder")
    options.add_task(parser)
    options.add_matching(parser, cohort=False)
    options.add_reading(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    inputs = options.inputs(arguments)

    with collector_paused():
        from MultiModalSegLib.workflows.refine import refine

    result = refine(
        arguments.labels,
        inputs,
        arguments.clicks,
        arguments.output,
        model=arguments.model,
        task=arguments.task,
        **options.matching(arguments),
        **options.reading(arguments),
        reporter=reporter,
    )
    clicks = [
        (f"  {number}", click.action, click.structure, f"{ml:.2f} ml changed".rjust(18))
        for number, (click, ml) in enumerate(zip(arguments.clicks, result.changed_ml, strict=True), 1)
    ]
    before = {volume.structure: volume.ml for volume in result.before}
    volumes = [
        (f"  {v.structure}", v.title, f"{v.ml:.1f} ml".rjust(10), f"was {before.get(v.structure, 0):.1f}")
        for v in result.volumes
    ]
    lines = [f"{result.output} (corrected with {result.model})", table(clicks), table(volumes)]
    return CommandResult(
        "\n".join([*lines, *(note.text(as_flag) for note in result.notes)]),
        replace(result, labels=None, image=None),
    )
