"""Train a model on folders of labelled scans; the same command resumes it."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.text import CommandResult, table
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.folder import score_table
from MultiModalSegLib.process import give_way, is_own_process, reuse_freed_memory
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.recipe import parse_setting, recipe_names
from MultiModalSegLib.training.runs.status import PLAN_FILE, run_folder_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "datasets",
        nargs="+",
        metavar="DATASET",
        help="a folder of scans with labels, or a CSV that lists them",
    )
    parser.add_argument("-o", "--output", metavar="MODEL_FOLDER")
    parser.add_argument(
        "--recipe",
        help=f"planned from the data unless given: a TOML file, or one of {', '.join(recipe_names())}",
    )
    parser.add_argument("--from", dest="start_from", metavar="MODEL", help="fine-tune this model")
    parser.add_argument(
        "--check", action="store_true", help="only check the cases and plan; with -o, save the recipe to edit"
    )
    parser.add_argument("--folds", type=int, metavar="K", help="train K networks by cross-validation")
    parser.add_argument("--minutes", type=float, metavar="N", help="the whole run's time, over all resumes")
    parser.add_argument(
        "--validation", metavar="CASE_LIST", help="cases to keep out and score: a text file, or a,b,c"
    )
    parser.add_argument(
        "--negatives", action="append", default=[], metavar="FOLDER", help="scans with none of the structures"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override the recipe, as in width=16"
    )
    parser.add_argument("--convention", help="the label convention, where the files do not settle it")
    options.add_task(parser)
    options.add_modality(parser)
    options.add_device(parser)
    adding = parser.add_argument_group("adding a case to DATASET, in place of training")
    adding.add_argument("--add-case", metavar="NAME", help="the new case's name")
    adding.add_argument("--input", action="append", metavar="NAME=FILE", help="one of its scans")
    adding.add_argument("--labels", metavar="FILE", help="its segmentation or label map")


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    if arguments.add_case is not None:
        return _add_case(arguments, reporter)
    require(not (arguments.input or arguments.labels), "--input and --labels go with --add-case.")
    require(arguments.output or arguments.check, "Name the model's folder with -o.")
    passed = ("recipe", "folds", "minutes", "validation", "negatives", "start_from", "convention", "modality")
    given = {name: getattr(arguments, name) for name in (*passed, "task", "device")}
    given |= {"settings": dict(map(parse_setting, arguments.set)), "reporter": reporter}
    return (check_command if arguments.check else _train)(arguments.datasets, arguments.output, given)


def _train(datasets: list[str], output: str, given: dict[str, Any]) -> CommandResult:
    started = time.monotonic()
    if is_own_process():
        give_way()
    from MultiModalSegLib.workflows.train import train

    reuse_freed_memory()
    model = train(datasets, output, seconds_before=time.monotonic() - started, **given)
    text = f"Saved the model in {model.folder}"
    if scores := model.spec.card.scores:
        text += "\n" + table(score_table(scores))
    return CommandResult(text)


def check_command(datasets: list[str], output: str | None, given: dict[str, Any]) -> CommandResult:
    from MultiModalSegLib.workflows.train import check_training, describe_plan

    setup = check_training(datasets, output, **given)
    cases = [item for item in (*setup.cases, *setup.validation) if item.case.labels]
    patients = len({item.patient for item in cases})
    held_out = len(cases) - len(setup.training_cases)
    found = f"Found {len(cases)} labelled cases of {patients} patients; "
    found += f"to train on: {len(setup.training_cases)}; held out: {held_out}."
    found += f"\n{describe_plan(setup)}"
    saved = f"\nThe recipe is in {run_folder_of(Path(output).resolve()) / PLAN_FILE}" if output else ""
    return CommandResult(found + saved, found)


def _add_case(arguments: Namespace, reporter: Reporter) -> CommandResult:
    require(
        arguments.labels and len(arguments.datasets) == 1 and not arguments.output,
        "--add-case takes one DATASET, --input and --labels.",
        "Train with a command of its own.",
    )
    from MultiModalSegLib.workflows.add_case import add_case

    folder = add_case(
        arguments.datasets[0],
        arguments.add_case,
        options.named_files(arguments.input, "input"),
        arguments.labels,
        convention=arguments.convention,
        reporter=reporter,
    )
    return CommandResult(f"Added the case as {folder}")
