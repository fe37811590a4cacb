"""The folder beside a model, for its caches, splits and checkpoints. Unlike the model, it names cases."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.schema import parse, require
from MultiModalSegLib.storage import read_json, write_json
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.splits import FoldPatients

RUN_FORMAT_VERSION = 1


@contextmanager
def locked_run_folder(model_folder: Path) -> Iterator[Path]:
    folder = model_folder.with_name(model_folder.name + ".run")
    lock = FileLock(folder / "lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(
            f"Another run is training {model_folder}. Wait, or choose another folder."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Choose another place.") from error
    try:
        yield folder
    finally:
        lock.release()


def has_checkpoints(folder: Path) -> bool:
    return any(folder.glob("fold*/checkpoint.safetensors"))


def start_or_resume(folder: Path, recipe: Recipe, folds: Sequence[FoldPatients]) -> None:
    """Record the plan, unless checkpoints made under another one are in the way."""
    path = folder / "run.json"
    splits = json.loads(json.dumps([asdict(fold) for fold in folds]))
    if path.exists() and has_checkpoints(folder):
        stored = read_json(path)
        require(stored["format_version"] <= RUN_FORMAT_VERSION, f"{folder} is from a newer version. Upgrade.")
        require(
            replace(parse(Recipe, stored["recipe"], path), card=recipe.card) == recipe
            and stored["folds"] == splits,
            f"{folder} holds a run with other settings or cases. Repeat its command to resume it, "
            "or choose another output folder.",
        )
    write_json(path, {"format_version": RUN_FORMAT_VERSION, "recipe": asdict(recipe), "folds": splits})
