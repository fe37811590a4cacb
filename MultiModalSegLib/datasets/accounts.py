"""The notes that account for what a user gave but was not used."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.messages import Note, printable

ELSEWHERE = "not-in-a-case"  # the code of the note on what belongs to no case
_MOST_NAMED = 12
_MOST_IN_A_FOLDER = 3  # of files that are no images, before the folder is named in their place


def not_used(names: Sequence[str], code: str = "not-used") -> tuple[Note, ...]:
    if not names:
        return ()
    more = f"; and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    heading = "Not used in any case" if code == ELSEWHERE else "Not used"
    return (Note(f"{heading}: {'; '.join(map(printable, names[:_MOST_NAMED]))}{more}.", code=code),)


def file_names(files: Collection[Path], root: Path) -> list[str]:
    """Name files from `root`, image files first. Many others in one folder, such as slices, are counted."""
    images, others = [], defaultdict(list)
    for path in files:
        place = path.relative_to(root) if path.is_relative_to(root) else Path(path.name)
        if ending_of(path.name) or path.suffix.lower() in (".zip", ".7z", ".rar", ".gz", ".tgz", ".tar"):
            images.append(place.as_posix())
        else:
            others[place.parent].append(place.as_posix())
    for folder, names in others.items():
        where = folder.as_posix() if folder.name else root.resolve().name
        images += names if len(names) <= _MOST_IN_A_FOLDER else [f"{len(names)} other files in {where}"]
    return images


def plain_name(name: str) -> str:
    """A case's name, fit to name its result."""
    return printable(re.sub(r"[\x00-\x1f\x7f]+", " ", re.sub(r"(?i)\.zip(?=_|$)", "", name)))
