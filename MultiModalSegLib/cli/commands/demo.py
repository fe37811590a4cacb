"""Make a synthetic head with a tumour, and segment it with the bundled model."""

from argparse import ArgumentParser, Namespace

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import CommandResult, table
from MultiModalSegLib.progress import Reporter


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", default="demo", metavar="FOLDER", help="default: demo")
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    from MultiModalSegLib.workflows.demo import demo

    result = demo(arguments.output, arguments.device, reporter)
    rows = [
        (v.structure, v.title, f"{v.ml:5.1f} ml", f"{result.dice[v.structure]:.3f}")
        for v in result.case.volumes
    ]
    lines = [
        "A synthetic head, not a patient: these figures show that the software runs, not how accurate it is.",
        table([("", "Structure", "Volume", "Dice"), *rows]),
        f"Label map: {result.case.output}",
        f"Overlay: {result.overlay}",
    ]
    return CommandResult("\n".join(lines))
