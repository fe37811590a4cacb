"""Remembering what was measured in a file, so that a resumed run need not read it again."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json, write_json

T = TypeVar("T")


def key_of(files: Iterable[Path], *settings: object) -> str:
    """Changes when any of the files or settings does."""
    try:
        files = [one for path in files for one in (sorted(path.iterdir()) if path.is_dir() else [path])]
        identities = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.", "Check the path.") from error
    return hashlib.sha256(ascii((identities, settings)).encode()).hexdigest()[:20]


class Memo:
    """Keeps dataclasses in memory, and in `folder` if there is one."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._known: dict[str, Any] = {}

    def recall(self, kind: type[T], key: str, measure: Callable[[], T]) -> T:
        name = f"{kind.__name__}-{key}.json"
        path = self._folder / name if self._folder else None
        if path and name not in self._known:
            with suppress(InputError):  # what is missing or damaged is measured again
                self._known[name] = parse(kind, read_json(path), path)
        if name not in self._known:
            self._known[name] = measure()
            if path:
                write_json(path, asdict(self._known[name]))
        return self._known[name]
