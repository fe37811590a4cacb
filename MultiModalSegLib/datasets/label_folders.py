"""Finding each case's label file in a folder of predictions or references."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.datasets.names import (
    input_in_data_set,
    is_caseless,
    is_for_no_input,
    name_by_place,
    parse_name,
)
from MultiModalSegLib.io.formats import COMPARISON_MARK, UNCERTAINTY, stem_of
from MultiModalSegLib.io.results import is_result, mark_of
from MultiModalSegLib.messages import InputError

_ROLE = re.compile(r"(^|[\W_]+)(pred|prediction|predicted|ref|reference)$", re.IGNORECASE)
_SINGLE_INPUTS = [name for task in builtin_tasks().values() if not task.paired for name in task.input_names]
_SCAN_WORD = re.compile(rf"(^|[\W_])({'|'.join(['image', 'img', 'mri', *_SINGLE_INPUTS])})$", re.IGNORECASE)


class Likeness(IntEnum):
    """How much a file's name and place say that it holds labels."""

    SCAN = 0  # some programs give a result the name of its scan
    MASK = 1
    BARE = 2
    LABELS = 3


@dataclass(frozen=True)
class LabelFiles:
    case: str
    likeness: Likeness
    paths: tuple[Path, ...]

    def only(self) -> Path:
        if len(self.paths) > 1:
            raise InputError(
                f"{' and '.join(map(str, self.paths))} are all named for {self.case}.", "Keep one."
            )
        return self.paths[0]


def label_file(path: Path) -> LabelFiles:
    return LabelFiles(*_judge(path, Path(path.name)), (path,))


def find_label_files(
    folder: Path, leave_out: Collection[Path] = (), as_references: bool = False
) -> dict[str, LabelFiles]:
    """The likeliest label files of each case, by `case_key`, apart from the files and folders left out.

    A comparison inside `folder` is left out too. A result of ours is a reference only for want of another.
    """
    unwanted = {path.resolve() for path in leave_out} - {folder.resolve(), *folder.resolve().parents}
    found, images = defaultdict(list), image_files(folder)
    # Outside a data set, a file with the name of one of its scans may hold that scan's labels.
    is_data_set = any(stem_of(path.name).lower().endswith("_gt") for path in images)
    for path in images:
        place = path.relative_to(folder)
        if is_for_no_input(path.name) or any(
            (folder / above / COMPARISON_MARK).exists() for above in place.parents[:-1]
        ):
            continue
        if unwanted.isdisjoint((whole := folder.resolve() / place, *whole.parents, path.resolve())):
            case, likeness = _judge(path, place)
            if is_data_set and any(input_in_data_set(path.name, task) for task in builtin_tasks().values()):
                likeness = Likeness.SCAN
            if likeness == Likeness.SCAN or mark_of(path) != UNCERTAINTY:
                found[case_key(case)].append(LabelFiles(case, likeness, (path,)))
    chosen = {}
    for key, files in found.items():
        if as_references and len(files) > 1:
            drawn = [file for file in files if file.likeness > Likeness.MASK and not is_result(file.paths[0])]
            files = drawn or files
        likeness = max(file.likeness for file in files)
        best = [file for file in files if file.likeness == likeness]
        paths = tuple(file.paths[0] for file in best)
        if 1 < len(paths) == len({path.parent for path in paths}):  # namesakes in different folders
            for file in best:
                name = name_by_place(file.case, file.paths[0].parent.relative_to(folder))
                chosen[case_key(name)] = replace(file, case=name)
        else:
            chosen[key] = LabelFiles(best[0].case, likeness, paths)
    return chosen


def _judge(path: Path, place: Path) -> tuple[str, Likeness]:
    readings = [parse_name(path.name, task) for task in builtin_tasks().values() if task.paired]
    parsed, stem = max(readings, key=lambda reading: bool(reading.input)), stem_of(path.name)
    folders = [part.lower() for part in place.parts[:-1]]
    likeness = Likeness.BARE
    if parsed.kind == "labels" or _ROLE.search(stem) or any(part.startswith("label") for part in folders):
        likeness = Likeness.LABELS
    elif parsed.kind == "mask":
        likeness = Likeness.MASK
    elif parsed.input or _SCAN_WORD.search(stem) or any(part.startswith("image") for part in folders):
        likeness = Likeness.SCAN
    case = _SCAN_WORD.sub("", _ROLE.sub("", parsed.case))
    if is_caseless(stem):
        folder = path.resolve().parent
        return (folder.parent if is_caseless(folder.name) else folder).name, likeness
    return case or path.resolve().parent.name, likeness
