"""Rows as CSV that spreadsheets open safely."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import read_json, read_text, whole_or_nothing

_FORMULA_STARTS = ("=", "+", "-", "@")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json")


def write_csv(target: Path, rows: Sequence[Mapping[str, Any]]) -> None:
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


def read_table(path: Path, is_heading: Callable[[str], object]) -> list[dict[str, str]]:
    """The rows below the first one that holds such a heading, or a JSON list's objects; else none."""
    if path.suffix.lower() == ".json":
        objects = [item for item in json_items(path) if isinstance(item, dict)]
        headings = list(dict.fromkeys(key for item in objects for key in item))
        return _below_heading(
            [headings, *([item.get(key) for key in headings] for item in objects)], is_heading
        )
    text = read_text(path)
    try:
        tables = [
            _below_heading(
                list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)), is_heading
            )
            for mark in ",;\t"
        ]
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}).", "Save it as CSV in UTF-8.") from error
    return max(tables, key=lambda rows: len(rows[0]) if rows else 0)


def _below_heading(lines: list[list[Any]], is_heading: Callable[[str], object]) -> list[dict[str, str]]:
    rows = [["" if cell is None else str(cell).strip() for cell in line] for line in lines]
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    for index, headings in enumerate(rows):
        if any(map(is_heading, headings)):
            padded = (row + [""] * len(headings) for row in rows[index + 1 :] if row != headings)
            return [dict(zip(headings, row, strict=False)) for row in padded]
    return []


def json_items(path: Path) -> list[Any]:
    """The file's list, which may be the only one in an object."""
    content = read_json(path)
    values = content.values() if isinstance(content, dict) else [content]
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) != 1:
        raise InputError(f"{path} holds {len(lists)} lists.", "Give a file with one list of cases.")
    return lists[0]
