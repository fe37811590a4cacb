"""Case names, and lists of them, as people and spreadsheets write them."""

import os
import re
import unicodedata
from pathlib import Path

from MultiModalSegLib.io.tables import json_items, read_table
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import read_text

_CASE_HEADING = re.compile(r"(case|subject|patient|participant)s?_?(id|name)?|id|name")


def case_key(name: str) -> str:
    """The same for the ways that systems and people spell one case's name."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"[\s_.-]+", "_", re.sub(r"(?<=\w)\W+$", "", folded))


def is_case_heading(heading: str) -> bool:
    return bool(_CASE_HEADING.fullmatch(case_key(heading)))


def read_case_list(text_or_file: str | Path) -> list[str]:
    """Case names: a table's case column, a JSON list, or text with commas, semicolons or line breaks.

    Several files may be given, with commas between them.
    """
    text = str(text_or_file)
    # Path.is_file raises for a list that is too long to be a file's name.
    if isinstance(text_or_file, str) and "," in text and all(map(os.path.isfile, text.split(","))):
        return [name for file in text.split(",") for name in read_case_list(Path(file))]
    if isinstance(text_or_file, Path) or ("," not in text and os.path.isfile(text)):  # noqa: PTH113
        path = Path(text)
        if rows := read_table(path, is_case_heading):
            column = next(filter(is_case_heading, rows[0]))
            return [row[column] for row in rows if row.get(column)]
        if path.suffix.lower() == ".json":
            items = json_items(path)
            if not all(isinstance(item, str | int) for item in items):
                raise InputError(f'{path} does not list cases. Write them as ["case1", "case2"].')
            return [str(item).strip() for item in items]
        text = read_text(path)
    return [name for part in re.split(r"[,;\t\r\n]", text) if (name := part.strip().strip('"').strip())]
