"""The folder beside a model, for its caches, splits and checkpoints. Unlike the model, it names cases."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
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
_RECORD_FILE = "run.json"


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


@dataclass(frozen=True)
class RunRecord:
    """The content of run.json: all that a resumed run must match."""

    format_version: int
    recipe: Recipe
    folds: tuple[FoldPatients, ...]
    fingerprints: tuple[str, ...]  # of each case's scan and labels
    parent: str | None = None  # a hash of its weights


def begun_run(folder: Path) -> RunRecord | None:
    """Return the record of the run in `folder`, if it has saved a checkpoint."""
    if not has_checkpoints(folder):
        return None
    path = folder / _RECORD_FILE
    try:
        stored = read_json(path)
        version = stored.get("format_version") if isinstance(stored, dict) else None
        if not isinstance(version, int) or version <= RUN_FORMAT_VERSION:
            return parse(RunRecord, stored, path)
    except InputError as error:
        cause = f"{path} is damaged or missing, so the run cannot be resumed. {error.notes[0].cause}"
        remedy = f"Restore it, or delete {folder} to train afresh."
        raise InputError(cause, remedy, code="damaged", subject=str(path)) from error
    raise InputError(f"{folder} is from a newer version.", "Upgrade.", code="version", subject=str(path))


def record_run(folder: Path, record: RunRecord) -> None:
    """Record the plan, unless checkpoints made under another one are in the way.

    The learning rate may change, so that a run that diverged can go on from its last good checkpoint.
    """
    if earlier := begun_run(folder):
        recipe = record.recipe
        optimiser = replace(earlier.recipe.optimiser, learning_rate=recipe.optimiser.learning_rate)
        require(
            _as_stored(replace(earlier.recipe, card=recipe.card, optimiser=optimiser)) == _as_stored(recipe)
            and (earlier.folds, earlier.parent) == (record.folds, record.parent),
            f"{folder} holds a run with other settings or cases.",
            "Resume it as it was, or give the model another name.",
        )
        require(
            earlier.fingerprints == record.fingerprints,
            f"Scans or labels have changed since the run in {folder} began.",
            "To train on them, choose another output folder, or delete that one.",
        )
    write_json(folder / _RECORD_FILE, asdict(record))


def _as_stored(recipe: Recipe) -> object:
    """Return the recipe as JSON holds it, so that tuples and lists compare equal."""
    return json.loads(json.dumps(asdict(recipe)))
