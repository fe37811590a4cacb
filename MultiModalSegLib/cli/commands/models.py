"""List, add, inspect and remove models."""

from argparse import ArgumentParser, Namespace

from MultiModalSegLib.cli.commands import inspection
from MultiModalSegLib.cli.text import CommandResult, as_flag, table
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import find_model, model_folders
from MultiModalSegLib.models.folder import card_text, open_model
from MultiModalSegLib.models.importers.layouts import BUNDLE_NAME
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.workflows.models import add_model, remove_model


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION")
    add = actions.add_parser("add", help="copy a model into your catalogue")
    add.add_argument(
        "source",
        metavar="SOURCE",
        help=f"a model folder, a trained nnU-Net folder, a MONAI bundle, or {BUNDLE_NAME} to download it",
    )
    add.add_argument("--name", help="default: the folder's name")
    add.add_argument("--url", help="download the bundle from this mirror")
    add.set_defaults(run=_add)
    card = actions.add_parser("card", help="show what a model is for, its data, terms and scores")
    card.add_argument("model", metavar="MODEL")
    card.set_defaults(run=_card)
    inspect = actions.add_parser("inspect", help=inspection.__doc__, description=inspection.__doc__)
    inspection.add_arguments(inspect)
    inspect.set_defaults(run=inspection.run)
    remove = actions.add_parser("remove", help="delete a model from your catalogue")
    remove.add_argument("model", metavar="MODEL")
    remove.set_defaults(run=_remove)


def run(arguments: Namespace, reporter: Reporter) -> CommandResult:
    rows = [("Model", "Task", "Summary")]
    for name, folder in model_folders().items():
        try:
            spec = open_model(folder).spec
            rows.append((name, spec.task.name, spec.card.summary))
        except InputError as error:
            rows.append((name, "-", f"Cannot be used: {error.text(as_flag)}"))
    return CommandResult(table(rows))


def _add(arguments: Namespace, reporter: Reporter) -> CommandResult:
    model = add_model(arguments.source, arguments.name, url=arguments.url, reporter=reporter)
    return CommandResult(f"Added {model.name} in {model.folder}")


def _card(arguments: Namespace, reporter: Reporter) -> CommandResult:
    return CommandResult(card_text(find_model(arguments.model).spec).rstrip())


def _remove(arguments: Namespace, reporter: Reporter) -> CommandResult:
    return CommandResult(f"Removed {remove_model(arguments.model)}")
