"""Lists of case names, as people and spreadsheets write them."""

import re
import unicodedata
from pathlib import Path

from MultiModalSegLib.storage import read_text


def case_key(name: str) -> str:
    """The same for the ways that systems and people spell one case's name."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"[\s_.-]+", "_", re.sub(r"(?<=\w)\W+$", "", folded))


def read_case_list(text_or_file: str | Path) -> list[str]:
    """Case names from a text file, or given directly; separated by commas, semicolons or line breaks."""
    is_file = isinstance(text_or_file, Path) or ("," not in text_or_file and Path(text_or_file).is_file())
    text = read_text(Path(text_or_file)) if is_file else str(text_or_file)
    return [name for part in re.split(r"[,;\t\r\n]", text) if (name := part.strip(' "'))]
