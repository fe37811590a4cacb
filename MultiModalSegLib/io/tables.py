"""Rows as CSV that spreadsheets open safely."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import PathLike, read_json, read_text, whole_or_nothing

_FORMULA_STARTS = ("=", "+", "-", "@")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".json")


def check_table_files(*targets: PathLike | None) -> None:
    """A slip of the hand must not turn a scan or a segmentation into text. DICOM may have any name."""
    for target in map(Path, filter(None, targets)):
        is_binary = False
        if target.is_file():
            with target.open("rb") as file:
                is_binary = b"\0" in file.read(1024) and target.suffix.lower() not in TABLE_ENDINGS
        if is_binary or ending_of(target.name):
            raise InputError(f"{target} is no file for a table.", "Give a name that ends in .csv or .json.")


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
    """A column without a heading of its own is called by its number, so that no cell is lost."""
    rows = [["" if cell is None else str(cell).strip() for cell in line] for line in lines]
    rows = [row for row in rows if any(row) and not row[0].startswith("```")]
    starts = [index for index, row in enumerate(rows) if any(is_heading(cell.lstrip("# ")) for cell in row)]
    if not starts:
        return []
    # A line that starts with # is a comment, unless only such a line has headings.
    start = next((index for index in starts if not rows[index][0].startswith("#")), starts[-1])
    stated = rows[start]
    body = [row for row in rows[start + 1 :] if row != stated and not _is_comment(row, len(stated))]
    headings: list[str] = []
    for number in range(max(map(len, [stated, *body]))):
        text = (stated[number].lstrip("# ") or stated[number]) if number < len(stated) else ""
        if text in headings and is_heading(text):
            raise InputError(f"A table has two columns called {text}.", "Keep one.", subject=text)
        headings.append(text if text and text not in headings else f"column {number + 1}")
    return [dict(zip(headings, row + [""] * len(headings), strict=False)) for row in body]


def _is_comment(row: list[str], columns: int) -> bool:
    """Below the headings, "#1" is a case's name."""
    return not any(row[1:]) and row[0].startswith("#" if columns > 1 else "# ")


def json_items(path: Path) -> list[Any]:
    """The file's list, which may be the only one in an object."""
    content = read_json(path)
    values = content.values() if isinstance(content, dict) else [content]
    lists = [value for value in values if isinstance(value, list)]
    if len(lists) != 1:
        raise InputError(f"{path} holds {len(lists)} lists.", "Give a file with one list of cases.")
    return lists[0]
