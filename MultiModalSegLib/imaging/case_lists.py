"""Lists and tables of cases, as people and spreadsheets write them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.storage import read_json, read_text

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json")

_CASE_HEADING = re.compile(r"(case|subject|patient|participant)s?_?(id|name)?|id|name")


def case_key(name: str) -> str:
    """The same for the ways that systems and people spell one case's name."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"[\s_.-]+", "_", re.sub(r"(?<=\w)\W+$", "", folded))


def is_case_heading(heading: str) -> bool:
    return bool(_CASE_HEADING.fullmatch(case_key(heading)))


def read_case_list(text_or_file: str | Path) -> list[str]:
    """Case names: a table's case column, a JSON list, or text with commas, semicolons or line breaks."""
    text = str(text_or_file)
    # Path.is_file raises for a list that is too long to be a file's name.
    if isinstance(text_or_file, Path) or ("," not in text and os.path.isfile(text)):  # noqa: PTH113
        path = Path(text)
        if rows := read_table(path, is_case_heading):
            column = next(filter(is_case_heading, rows[0]))
            return [row[column] for row in rows if row.get(column)]
        if path.suffix.lower() == ".json":
            items = _json_items(path)
            if not all(isinstance(item, str | int) for item in items):
                raise InputError(f'{path} does not list cases. Write them as ["case1", "case2"].')
            return [str(item).strip() for item in items]
        text = read_text(path)
    return [name for part in re.split(r"[,;\t\r\n]", text) if (name := part.strip().strip('"').strip())]


def read_table(path: Path, is_heading: Callable[[str], object]) -> list[dict[str, str]]:
    """The rows below the first one that holds such a heading, or a JSON list's objects; else none."""
    if path.suffix.lower() == ".json":
        objects = [item for item in _json_items(path) if isinstance(item, dict)]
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
        raise InputError(f"{path} is not a table ({error}). Save it as CSV in UTF-8.") from error
    return max(tables, key=lambda rows: len(rows[0]) if rows else 0)


def _below_heading(lines: list[list[Any]], is_heading: Callable[[str], object]) -> list[dict[str, str]]:
    rows = [["" if cell is None else str(cell).strip() for cell in line] for line in lines]
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    for index, headings in enumerate(rows):
        if any(map(is_heading, headings)):
            padded = (row + [""] * len(headings) for row in rows[index + 1 :] if row != headings)
            return [dict(zip(headings, row, strict=False)) for row in padded]
    return []


def _json_items(path: Path) -> list[Any]:
    """The file's list, which may be the only one in an object."""
    content = read_json(path)
    values = content.values() if isinstance(content, dict) else [content]
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) != 1:
        raise InputError(f"{path} holds {len(lists)} lists. Give a file with one list of cases.")
    return lists[0]
