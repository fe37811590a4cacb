"""Which cases a data set sets aside for testing: by its dataset.json, a table's column, or their names."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.datasets.tables import cell_path
from MultiModalSegLib.io.dataset_json import DATASET_JSON, description_near
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.io.tables import TABLE_ENDINGS, read_table

_TEST = re.compile(
    r"(?<![a-z])(test(s|ing)?(set|data|cases|images|labels)?|h[eo]ld.?out|(images|labels)ts)(?![a-z])"
)
_TRAINING = re.compile(r"(?<![a-z])train")
_VISIT = re.compile(r"re.?test|(?<![a-z])(ses|session|visit)(?![a-z])")  # as in a test-retest study
_SPLIT = re.compile(r"(external|internal)?(test(ing)?|h[eo]ldout|ts)(set|data)?\d?")  # but not "stress test"
_TICKS = {"1", "1.0", "true", "yes", "y", "x"}


def says_test(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])(?!Ts$)", " ", name).lower()
    return bool(_TEST.search(words)) and not _TRAINING.search(words) and not _VISIT.search(words)


def names_for_testing(source: Path, cases: Sequence[Case]) -> set[str]:
    """Return the names of the test cases among those found in a folder or a table."""
    if marked := rows_for_testing(source):
        listed = {
            cell_path(cell, source).absolute()
            for rows in marked.values()
            for row in rows
            for cell in row.values()
            if cell
        }
        return {case.name for case in cases if listed.intersection(map(Path.absolute, case.files))}
    root = _root(source, cases)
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


def _root(source: Path, cases: Sequence[Case]) -> Path:
    """The folder below which names count. A table's or an archive's files may lie anywhere."""
    folder = (source if source.is_dir() else source.parent).absolute()
    files = [path.absolute() for case in cases for path in case.files]
    if not all(path.is_relative_to(folder) for path in files):
        with suppress(ValueError):  # they lie on several drives
            return Path(os.path.commonpath([path.parent.parent for path in files]))
    return folder


def rows_for_testing(source: Path) -> dict[str, list[dict[str, str]]]:
    """By heading, a table's rows that say "test" in that column, or have a tick in a column so headed."""
    is_table = source.suffix.lower() in TABLE_ENDINGS and source.name.lower() != DATASET_JSON
    rows = read_table(source, bool) if is_table and source.is_file() else []
    columns = [
        heading
        for heading in (rows[0] if rows else ())
        if not any(_VISIT.search(text.lower()) for text in (heading, *(row[heading] for row in rows)))
    ]

    def marks(heading: str, cell: str) -> bool:
        if says_test(heading) and cell.lower() in _TICKS:
            return True
        return bool(_SPLIT.fullmatch(re.sub(r"[\s_-]", "", cell.lower())))

    marked = {heading: [row for row in rows if marks(heading, row[heading])] for heading in columns}
    return {heading: own for heading, own in marked.items() if own}
