"""Train a model on folders of labelled scans; the same command resumes it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.allocator import reuse_freed_memory
from MultiModalSegLib.cli.outcome import Outcome, table
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.schema import require
from MultiModalSegLib.training.recipe import parse_setting, recipe_names
from MultiModalSegLib.training.status import PLAN_FILE, run_folder_of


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
    options.add_convention(parser)
    options.add_modality(parser)
    options.add_device(parser)


def run(arguments: Namespace, reporter: Reporter) -> Outcome:
    require(arguments.output or arguments.check, "Name the model's folder with -o.")
    from MultiModalSegLib.workflows.train import check_training, describe_plan, train

    passed = ("recipe", "folds", "minutes", "validation", "negatives", "start_from", "convention", "modality")
    given = {name: getattr(arguments, name) for name in (*passed, "device")}
    given |= {"settings": dict(map(parse_setting, arguments.set)), "reporter": reporter}
    if arguments.check:
        setup = check_training(arguments.datasets, arguments.output, **given)
        cases = [item for item in (*setup.cases, *setup.validation) if item.case.labels]
        found = f"Found {len(cases)} labelled cases of {len({item.patient for item in cases})} patients."
        lines = [found, describe_plan(setup)]
        if arguments.output:
            lines.append(f"The recipe is in {run_folder_of(Path(arguments.output).resolve()) / PLAN_FILE}")
        return Outcome("\n".join(lines), {"task": setup.recipe.task.name, "cases": len(cases)})
    reuse_freed_memory()
    model = train(arguments.datasets, arguments.output, **given)
    text = f"Saved the model in {model.folder}"
    if scores := model.spec.card.scores:
        rows = [(s.cases_from, str(s.cases), s.structure, f"{s.dice:.3f}") for s in scores]
        text += "\n" + table([("Cases", "Number", "Structure", "Dice"), *rows])
    return Outcome(text, {"model": str(model.folder)})
