"""Which cases a data set sets aside for testing: by its dataset.json, a table's column, or their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.io.dataset_json import DATASET_JSON, description_near
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.io.tables import read_table

_TEST = re.compile(
    r"(?<![a-z])(test(s|ing)?(set|data|cases|images|labels)?|h[eo]ld.?out|(images|labels)ts)(?![a-z])"
)
_TRAINING = re.compile(r"(?<![a-z])train")
_VISIT = re.compile(r"re.?test|(?<![a-z])(ses|session|visit)(?![a-z])")  # as in a test-retest study
_TICKS = {"1", "1.0", "true", "yes", "y", "x"}


def says_test(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])(?!Ts$)", " ", name).lower()
    return bool(_TEST.search(words)) and not _TRAINING.search(words) and not _VISIT.search(words)


def names_for_testing(source: Path, cases: Sequence[Case]) -> set[str]:
    """Return the names of the test cases among those found in a folder or a table."""
    root = (source if source.is_dir() else source.parent).absolute()
    is_table = source.is_file() and source.name.lower() != DATASET_JSON
    if is_table and (listed := _listed_in_table(source)):
        return {case.name for case in cases if listed.intersection(map(Path.absolute, case.files))}
    images = {_identity(image) for entry in description_near(root).test for image in entry.images}
    images |= {(folder, f"{stem}_0000") for folder, stem in images}  # nnU-Net lists no channel's number
    stated, named = set(), set()
    for case in cases:
        paths = [path.absolute() for path in (*case.scans.values(), *filter(None, [case.labels]))]
        parts = [part for path in paths if path.is_relative_to(root) for part in path.relative_to(root).parts]
        if images.intersection(map(_identity, paths)) or "imagests" in map(str.lower, parts):
            stated.add(case.name)
        elif any(map(says_test, parts)):
            named.add(case.name)
    # Where every case is called a test, the word only names the study.
    return stated | named if len(stated | named) < len(cases) else stated


def _identity(image: Path) -> tuple[Path, str]:
    return image.parent.resolve(), stem_of(image.name).casefold()


def _listed_in_table(table: Path) -> set[Path]:
    """The files in each row that says "test" in a cell of its own, or has a tick in a column so headed."""
    rows = read_table(table, bool)
    columns = [
        heading
        for heading in (rows[0] if rows else ())
        if not any(_VISIT.search(text.lower()) for text in (heading, *(row[heading] for row in rows)))
    ]

    def marks(heading: str, cell: str) -> bool:
        if says_test(heading) and cell.lower() in _TICKS:
            return True
        return bool(re.fullmatch(r"[a-zA-Z _-]+", cell)) and (says_test(cell) or cell.lower() == "ts")

    return {
        (table.parent / cell.replace("\\", "/")).absolute()
        for row in rows
        if any(marks(heading, row[heading]) for heading in columns)
        for cell in row.values()
    }
