"""List, add, inspect and remove models."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import partial

from MultiModalSegLib.cli.commands import inspection
from MultiModalSegLib.cli.text import CommandResult, as_flag, table
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.catalogue import find_model, model_folders
from MultiModalSegLib.models.folder import card_text, open_model, titled_card_text
from MultiModalSegLib.models.public import public_model, public_models
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.workflows.models import NOT_AGREED, add_model, remove_model


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="list your models, and the public ones that can be added")
    add = actions.add_parser("add", help="download or copy a model into your catalogue")
    add.add_argument(
        "source",
        metavar="SOURCE",
        help="a public model's name or archive, a model folder, a trained nnU-Net folder or a MONAI bundle",
    )
    add.add_argument("--name", help="default: the public model's or the folder's name")
    add.add_argument(
        "--agree", action="store_true", help="accept the public model's terms without being asked"
    )
    add.add_argument("--url", help="download the public model from this mirror")
    add.add_argument("--file", metavar="FILE.zip", help="the public model's archive, if you have fetched it")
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
    folders = model_folders()
    for name, folder in folders.items():
        try:
            spec = open_model(folder).spec
            rows.append((name, spec.task.name, spec.card.summary))
        except InputError as error:
            rows.append((name, "-", f"Cannot be used: {error.text(as_flag)}"))
    return CommandResult("\n\n".join(filter(None, [table(rows), _public_table(folders, reporter)])))


def _public_table(added: Iterable[str], reporter: Reporter) -> str:
    try:
        offered = {name.casefold(): public for name, public in public_models().items()}
    except InputError as error:  # in the user's own list, which must not hide their models
        reporter.notice(error.notes[0])
        return ""
    for name in added:
        offered.pop(name.casefold(), None)
    rows = [(p.name, p.task, p.title, p.version, p.size_text, p.licence) for p in offered.values()]
    heading = ("Public model", "Task", "For", "Version", "Size", "Licence")
    return f"{table([heading, *rows])}\n\nTo download one: multimodalseg models add NAME" if rows else ""


def _add(arguments: Namespace, reporter: Reporter) -> CommandResult:
    add = partial(add_model, arguments.source, arguments.name, url=arguments.url, file=arguments.file)
    try:
        model = add(agree=arguments.agree, reporter=reporter)
    except InputError as error:
        if error.notes[0].code != NOT_AGREED or not _agrees_to(error.notes[0].cause):
            raise
        model = add(agree=True, reporter=reporter)
    return CommandResult(f"Added {model.name} in {model.folder}")


def _agrees_to(terms: str) -> bool:
    """Only a person at a terminal is asked. Any answer but yes ends the command."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(f"{terms}Download it, on these terms? [y/N] ", end="", file=sys.stderr, flush=True)
    require(sys.stdin.readline().strip().lower() in ("y", "yes"), "Nothing was fetched.")
    return True


def _card(arguments: Namespace, reporter: Reporter) -> CommandResult:
    try:
        return CommandResult(card_text(find_model(arguments.model).spec).rstrip())
    except InputError as error:
        if error.notes[0].code != "not-added" or not (public := public_model(arguments.model)):
            raise
    return CommandResult(f"{titled_card_text(public.title, public.card)}\n## Download\n\n{public.terms()}")


def _remove(arguments: Namespace, reporter: Reporter) -> CommandResult:
    return CommandResult(f"Removed {remove_model(arguments.model)}")
