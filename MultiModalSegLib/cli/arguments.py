"""From a list of arguments to a command's outcome, for the terminal and the worker alike."""

from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from MultiModalSegLib import __version__
from MultiModalSegLib.cli.text import CommandResult
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.progress import Reporter

COMMANDS = (
    "segment",
    "refine",
    "measure",
    "export",
    "follow",
    "evaluate",
    "compare",
    "train",
    "models",
    "demo",
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}.", f"See {self.prog} --help.")


def run_command(arguments: Sequence[str], reporter: Reporter) -> CommandResult:
    """As argparse does, `--help` and `--version` print and raise SystemExit."""
    parser = _Parser(
        prog="multimodalseg", description="Segment brain tumours and the heart. For research use."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        command = import_module(f"{__package__}.commands.{name}")
        summary = (command.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    parsed = parser.parse_args(arguments)
    return parsed.run(parsed, reporter)
