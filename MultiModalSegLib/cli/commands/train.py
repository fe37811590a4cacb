"""Train a model on folders of labelled scans; the same command resumes it."""

from argparse import ArgumentParser, Namespace

from MultiModalSegLib.cli import options
from MultiModalSegLib.cli.allocator import reuse_freed_memory
from MultiModalSegLib.cli.outcome import Outcome, table
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.training.recipe import parse_setting, recipe_names


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", metavar="DATASET", help="a folder of scans with labels")
    parser.add_argument("-o", "--output", required=True, metavar="MODEL_FOLDER")
    parser.add_argument("--recipe", help=f"a TOML file, or one of: {', '.join(recipe_names())}")
    parser.add_argument("--folds", type=int, metavar="K", help="train K networks by cross-validation")
    parser.add_argument("--minutes", type=float, metavar="N", help="end the schedule within this time")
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
    from MultiModalSegLib.workflows.train import train

    reuse_freed_memory()
    model = train(
        arguments.datasets,
        arguments.output,
        recipe=arguments.recipe,
        folds=arguments.folds,
        minutes=arguments.minutes,
        validation=arguments.validation,
        negatives=arguments.negatives,
        settings=dict(map(parse_setting, arguments.set)),
        convention=arguments.convention,
        modality=arguments.modality,
        device=arguments.device,
        reporter=reporter,
    )
    text = f"Saved the model in {model.folder}"
    if scores := model.spec.card.scores:
        rows = [(s.cases_from, str(s.cases), s.structure, f"{s.dice:.3f}") for s in scores]
        text += "\n" + table([("Cases", "Number", "Structure", "Dice"), *rows])
    return Outcome(text, {"model": str(model.folder)})
