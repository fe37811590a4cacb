"""Rows as CSV that spreadsheets open safely."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.storage import whole_or_nothing

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(target: Path, rows: Sequence[Row]) -> None:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[Sequence[object]] = [
        columns,
        *([_cell(row.get(column)) for column in columns] for row in rows),
    ]
    csv.writer(text := io.StringIO()).writerows(lines)
    # Excel takes a file for UTF-8 only if it starts with a byte order mark, which other readers trip over.
    encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"
    with whole_or_nothing(target) as draft:
        draft.write_bytes(text.getvalue().encode(encoding, errors="replace"))


def _cell(value: object) -> object:
    if isinstance(value, list):
        return f"({' '.join(f'{number:.2f}' for number in value)})"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
