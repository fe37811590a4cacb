"""The run's recipe as a TOML file that people can read and edit."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.storage import read_text, whole_or_nothing
from MultiModalSegLib.training.recipe import Recipe

_HEADING = """\
# The recipe of this run; docs/training.md explains its keys. Sizes are in the order z, y, x.
# Edit it before the first step, or give a copy to --recipe. Once edited, it is never written over.
# As written: {digest}
"""


def is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    text = read_text(path)
    return text != _headed("".join(text.splitlines(keepends=True)[_HEADING.count("\n") :]))


def save_plan(recipe: Recipe, path: Path) -> None:
    if is_edited(path):
        return
    table = _without_none(asdict(recipe))
    if recipe.task == builtin_tasks().get(recipe.task.name):
        table["task"] = recipe.task.name
    else:  # the longest part, and the least often edited
        table["task"] = table.pop("task")
    with whole_or_nothing(path) as draft:
        draft.write_text(_headed(tomlkit.dumps(table)), encoding="utf-8")


def _headed(body: str) -> str:
    return _HEADING.format(digest=hashlib.sha256(body.encode()).hexdigest()[:12]) + body


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list | tuple) else value
