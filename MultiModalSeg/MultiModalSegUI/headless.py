"""The command line's commands and the self-test, run from Slicer without its window."""

import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.cli.requests import CommandRequest
from MultiModalSegLib.cli.text import CommandResult, as_flag, exit_code_for
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.schema import parse
from MultiModalSegLib.workflows.results import SegmentResult

from .bundle import save_results_as_scene
from .runtime import interpreter, packages
from .runtime.worker import Job, Outcome, Worker
from .scene.choices import Choices

_INSTALL = "--install-packages"


def run(arguments: Sequence[str], parameter_node: Callable[[], Any]) -> int:
    """Returns the exit code that `multimodalseg` would give."""
    try:
        options, command = _parser().parse_known_args(arguments)
        if command[:1] in ([], ["help"]):
            _print_help(command[1:2])
            return 0 if command else 2
        # Slicer may have left the folder that it was started in.
        with chdir(slicer.app.startupWorkingPath):
            return _run_command(command, options, parameter_node)
    except (InputError, ArgumentError) as error:
        _say(f"Error: {error.text(as_flag) if isinstance(error, InputError) else error}")
        return 2


def run_self_test(arguments: Sequence[str], test: Callable[[], None]) -> int:
    """A test that fails raises its error."""
    if set(arguments) - {_INSTALL}:
        _say(f"Error: The only option is {_INSTALL}.")
        return 2
    install = _INSTALL in arguments
    try:
        _provide_packages(Worker(), install, remedy=_INSTALL)
    except InputError as error:
        _say(f"Error: {error}")
        return 1 if install else 2
    test()
    print("The self-test passed.", flush=True)
    return 0


def _provide_packages(worker: Worker, install: bool, remedy: str) -> None:
    """Without the dialog, which nobody is there to answer."""
    if worker.needs_packages():
        if not install:
            names = ", ".join(map(str, packages.missing_requirements()))
            raise InputError(f"Slicer's Python lacks {names}. Add {remedy}.")
        packages.ensure_packages(ask=False)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        usage="Slicer --no-splash --no-main-window --python-script headless.py COMMAND [ARGUMENTS]",
        description="'help COMMAND' takes the place of --help, which Slicer keeps for itself.",
        add_help=False,
        allow_abbrev=False,
        exit_on_error=False,
    )
    parser.add_argument("--save-scene", type=Path, metavar="FILE.mrb", help="after segment, save a scene")
    parser.add_argument("--other-python", metavar="PYTHON", help="compute with this Python, not Slicer's")
    parser.add_argument(_INSTALL, action="store_true", help="install what Slicer's Python lacks")
    return parser


def _print_help(command: Sequence[str]) -> None:
    with suppress(SystemExit):
        run_command([*command, "--help"], SILENT)
    print(f"\n{_parser().format_help()}")


def _run_command(command: list[str], options: Namespace, parameter_node: Callable[[], Any]) -> int:
    scene_file = options.save_scene
    if scene_file and (command[0] != "segment" or scene_file.suffix != ".mrb"):
        raise InputError("--save-scene goes with the segment command, and takes a name that ends in .mrb.")
    worker = Worker(lambda: options.other_python or interpreter.other_python())
    _provide_packages(worker, options.install_packages, remedy=f"{_INSTALL} or --other-python")
    outcome = _run_job(worker, command)
    if outcome.errors:
        _say(f"Error: {InputError.of(outcome.errors).text(as_flag)}")
        return exit_code_for(outcome.errors)
    result: CommandResult = outcome.value
    print(result.text, flush=True)
    if scene_file and result.value and result.value["cases"]:
        cases = parse(SegmentResult, result.value, "The worker's result").cases
        save_results_as_scene(scene_file.resolve(), command[1:], cases, Choices(parameter_node()))
        print(f"Saved the scene in {scene_file}", flush=True)
    return result.exit_code


def _run_job(worker: Worker, command: list[str]) -> Outcome:
    outcomes: list[Outcome] = []
    last_percent = -1

    def on_progress(stage: str, fraction: float) -> None:
        nonlocal last_percent
        if (percent := int(100 * fraction)) != last_percent:
            last_percent = percent
            _say(f"{percent:3}% {stage}")

    try:
        request = CommandRequest(tuple(command), Path.cwd())
        worker.submit(Job(request, outcomes.append, on_progress, lambda note: _say(note.text(as_flag))))
        worker.wait()
    finally:
        worker.stop()
    return outcomes[0]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
