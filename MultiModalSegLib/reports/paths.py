"""Reports and tables are passed on to others, so they hold no path of the machine that wrote them."""

import re
from collections.abc import Iterable
from pathlib import Path

_START = r"(?<![\w/\\.~-])"
_ANY_PATH = re.compile(rf"{_START}(/+[\w.]|[A-Za-z]:[/\\]|\\\\|~[/\\]|\.\.[/\\])")
_WITHHELD = "The message names a folder of the computer, so only the run's own output gives it."


def without_paths(text: str, files: Iterable[Path]) -> str:
    """Call each of `files`, and each folder above one, by its name alone.

    Where any other path is left, nothing tells where it ends, so the whole text is withheld.
    """
    if "/" not in text and "\\" not in text:
        return text
    nearest = {form for folder in {file.parent for file in files} for form in _forms(folder)}
    folders = {above for folder in nearest for above in (folder, *folder.parents) if above.name}
    for folder in sorted(folders, key=lambda folder: -len(str(folder))):
        if str(folder) in text:
            text = re.sub(rf"{_START}{re.escape(str(folder))}[/\\]", "", text)
            text = re.sub(rf"{_START}{re.escape(str(folder))}(?![\w-])", folder.name.replace("\\", ""), text)
    return _WITHHELD if _ANY_PATH.search(text) else text


def _forms(folder: Path) -> tuple[Path, ...]:
    return folder, folder.absolute(), folder.resolve()
