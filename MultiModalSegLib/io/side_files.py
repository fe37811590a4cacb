"""Files that `segment` leaves beside its results, such as a spreadsheet or a registered scan.

Each has a hidden receipt with its checksum. That tells it from a user's file of the same name, shows whether
it has been changed since, and keeps it from being taken for a case.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import file_checksum, read_json, write_json

_RECEIPTS = ".written"


def write_receipt(path: Path, cases: Collection[str]) -> None:
    write_json(_receipt(path), {"checksum": file_checksum(path), "cases": sorted(cases)})


def is_side_file(path: Path) -> bool:
    return _receipt(path).is_file()


def may_replace(path: Path, cases: Collection[str]) -> bool:
    """Whether nothing would be lost by writing a file about `cases` there."""
    with suppress(InputError, KeyError, TypeError):
        receipt = read_json(_receipt(path))
        if set(receipt["cases"]) <= set(cases) and receipt["checksum"] == file_checksum(path):
            return True
    return not path.exists()


def _receipt(path: Path) -> Path:
    return path.parent / _RECEIPTS / f"{path.name}.json"
