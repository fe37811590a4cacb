"""The folder beside a model, for its caches, splits and checkpoints. Unlike the model, it names cases."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json, remove_drafts, write_json
from MultiModalSegLib.training.data.splits import FoldPatients
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs.checkpoints import CHECKPOINT_FILE
from MultiModalSegLib.training.runs.status import run_folder_of

RUN_FORMAT_VERSION = 3


@contextmanager
def locked_run_folder(model_folder: Path) -> Iterator[None]:
    folder = run_folder_of(model_folder)
    lock = FileLock(folder / "lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"Another run is training {model_folder}.", "Wait, or choose another folder."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.", "Choose another place.") from error
    try:
        remove_drafts(folder)
        yield
    finally:
        lock.release()


def has_checkpoints(folder: Path) -> bool:
    return any(folder.glob(f"fold*/{CHECKPOINT_FILE}"))


def record_run(
    folder: Path, recipe: Recipe, folds: Sequence[FoldPatients], parent: str | None, fingerprints: list[str]
) -> None:
    """Record the plan, unless checkpoints made under another one are in the way.

    The learning rate may change, so that a run that diverged can go on from its last good checkpoint.
    """
    path = folder / "run.json"
    splits = [_as_stored(fold) for fold in folds]
    if path.exists() and has_checkpoints(folder):
        stored = read_json(path)
        require(
            stored["format_version"] <= RUN_FORMAT_VERSION, f"{folder} is from a newer version.", "Upgrade."
        )
        earlier = parse(Recipe, stored["recipe"], path)
        optimiser = replace(earlier.optimiser, learning_rate=recipe.optimiser.learning_rate)
        require(
            _as_stored(replace(earlier, card=recipe.card, optimiser=optimiser)) == _as_stored(recipe)
            and (stored["folds"], stored.get("parent")) == (splits, parent),
            f"{folder} holds a run with other settings or cases.",
            "Resume it as it was, or give the model another name.",
        )
        require(
            stored["fingerprints"] == fingerprints,
            f"Scans or labels have changed since the run in {folder} began.",
            "To train on them, choose another output folder, or delete that one.",
        )
    content = {"format_version": RUN_FORMAT_VERSION, "recipe": asdict(recipe), "folds": splits}
    write_json(path, content | {"parent": parent, "fingerprints": fingerprints})


def _as_stored(record: Recipe | FoldPatients) -> object:
    """Return the record as JSON holds it, so that tuples and lists compare equal."""
    return json.loads(json.dumps(asdict(record)))
