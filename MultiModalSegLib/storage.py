"""Outputs that appear whole or not at all, and never in place of an input."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from MultiModalSegLib.errors import InputError

PathLike = str | os.PathLike[str]


def one_or_many(given: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else given


@contextmanager
def whole_or_nothing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it is renamed to `target` if the block succeeds."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
            draft = Path(scratch) / target.name
            yield draft
            draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Choose another place, or free some space."
        ) from error


def write_json(target: Path, content: Any) -> None:
    with whole_or_nothing(target) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend it, or get a fresh copy.") from error


def refuse_to_replace(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Files are compared by identity, so links and other spellings of a path are caught too."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    taken = {identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output.is_dir():
            raise InputError(f"The output {output} is a folder. Give a file's name.")
        if output.exists() and identity(output) in taken:
            raise InputError(f"The output {output} would replace an input. Choose another name.")
