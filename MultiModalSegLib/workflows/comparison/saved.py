"""A comparison's labels and figures. A hidden record tells a later run that a file is untouched."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from MultiModalSegLib.evaluation.comparison import EDIT_KEPT
from MultiModalSegLib.io.results import mark_of
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.storage import file_checksum, read_json, write_json


def _is_image(path: Path) -> bool:
    return mark_of(path) is not None


@dataclass(frozen=True)
class SavedFile:
    """A place that a comparison may write to."""

    path: Path
    record: dict[str, Any]  # empty unless the file is there, exactly as it was written
    notes: tuple[Note, ...]  # on the changed files that were passed over

    @staticmethod
    def at_or_beside(path: Path, holds_work: Callable[[Path], bool] = _is_image) -> "SavedFile":
        """A file that someone may have corrected stays where it is, and the next free number is taken."""
        stem, _, ending = path.name.partition(".")
        changed = []
        for number in count(2):
            record = _record_of(path)
            if record or not holds_work(path):
                break
            changed.append(path)
            path = path.with_name(f"{stem}-{number}.{ending}")
        cause = "{} may hold someone's edits, so it is kept and not used. This run's file is {}."
        notes = (Note(cause.format(file, path.name), code=EDIT_KEPT, subject=str(file)) for file in changed)
        return SavedFile(path, record, tuple(notes))

    def write_record(self, record: dict[str, Any]) -> None:
        write_json(_record_file(self.path), record | {"labels": file_checksum(self.path)})


def remove_untouched(paths: Iterable[Path]) -> None:
    for path in filter(_record_of, paths):
        with suppress(OSError):
            path.unlink()
            _record_file(path).unlink()


def _record_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.json")


def _record_of(path: Path) -> dict[str, Any]:
    with suppress(InputError, KeyError, TypeError):  # a damaged record costs a run, no more
        record = read_json(_record_file(path))
        if record["labels"] == file_checksum(path):
            return dict(record)
    return {}
