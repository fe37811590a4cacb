"""Finding each case's label file in a folder of predictions or references."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import SimpleITK as sitk

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.datasets.folders import listing_of
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.datasets.names import (
    input_in_data_set,
    is_caseless,
    is_for_no_input,
    name_by_place,
    parse_name,
)
from MultiModalSegLib.io.formats import COMPARISON_MARK, MAPS, ending_of, is_dicom, stem_of
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.io.results import is_result, mark_of
from MultiModalSegLib.io.side_files import is_side_file
from MultiModalSegLib.labels.mask_folders import is_mask_folder, other_files
from MultiModalSegLib.messages import InputError

_ROLE = re.compile(r"(^|[\W_]+)(pred|prediction|predicted|ref|reference)$", re.IGNORECASE)
_KIND = re.compile(
    r"(?i)(^|[\W_]+)(seg|segs|segmentations?|masks?|labels?|structures?|rois?|rs|rtss|rtstruct|totalseg\w*|dicom"
    r"|pred|predictions?|ref|reference|gt)$"
)
_DICOM_NUMBER = re.compile(r"(?i)(rs|rtss|rtstruct|seg|im|img|i)?[\W_]*(\d+([.-]\d+)+|(?<=[a-z])\d+)")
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


def is_cohort(path: Path) -> bool:
    """Whether it is a folder of cases, and not one case's file or folder of masks."""
    return path.is_dir() and not _holds_masks(path)


def _holds_masks(folder: Path) -> bool:
    """Two masks beside a case's sequences or label file do not make a folder of masks."""
    if not is_mask_folder(folder):
        return False
    paired = [task for task in builtin_tasks().values() if task.paired]
    names = [parse_name(name, task) for name in other_files(folder).values() for task in paired]
    return not any(name.input or name.kind == "labels" for name in names)


def scans_among_masks(folder: Path) -> list[Path]:
    """Told by their names, or by holding more than bytes."""

    def is_scan(path: Path) -> bool:
        with suppress(InputError):
            return (
                _judge(path, Path(path.name))[1] == Likeness.SCAN
                or read_header(path).pixel_id != sitk.sitkUInt8
            )
        return True  # a damaged file is named when its case is read

    return list(filter(is_scan, other_files(folder)))


def label_file(path: Path) -> LabelFiles:
    if path.is_dir() or is_dicom(path):
        return LabelFiles(_case_of_other(path), Likeness.LABELS, (path,))
    return LabelFiles(*_judge(path, Path(path.name)), (path,))


def other_labels(files: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """The folders of masks that some of `files` make up, and those of them that are a SEG or an RTSTRUCT."""
    homes = Counter(path.parent for path in files if ending_of(path.name))
    folders = [home for home, count in homes.items() if count > 1 and _holds_masks(home)]
    if not (dicom := list(filter(is_dicom, files))):
        return folders, []
    from MultiModalSegLib.io.dicom.derived import SEG, kind_of

    kinds = {path: kind for path in dicom if (kind := kind_of(path))}
    # An RTSTRUCT that lies beside a SEG of its name is another export of the same labels.
    segs = {(path.parent, _case_of_other(path)) for path, kind in kinds.items() if kind == SEG}
    return folders, [
        path for path, kind in kinds.items() if kind == SEG or (path.parent, _case_of_other(path)) not in segs
    ]


def _case_of_other(path: Path) -> str:
    """For a folder of masks or a DICOM file. Where its name is only its kind or a number, its folder's."""
    whole = path.resolve()
    stem = re.sub(r"(?i)\.(dcm|ima)$", "", whole.name)
    names = [
        stem if not _DICOM_NUMBER.fullmatch(stem) or whole.is_dir() else "",
        *(one.name for one in whole.parents),
    ]
    return next(filter(None, (_KIND.sub("", name) for name in names)), "")


def find_label_files(
    folder: Path, leave_out: Collection[Path] = (), as_references: bool = False
) -> dict[str, LabelFiles]:
    """The likeliest label files of each case, by `case_key`, apart from the files and folders left out.

    A comparison inside `folder` is left out too. A result of ours is a reference only for want of another.
    """
    unwanted = {path.resolve() for path in leave_out} - {folder.resolve(), *folder.resolve().parents}
    found = defaultdict(list)

    def is_wanted(path: Path) -> bool:
        place = path.relative_to(folder)
        is_compared = any((folder / above / COMPARISON_MARK).exists() for above in place.parents[:-1])
        whole = folder.resolve() / place
        return not (is_compared or is_side_file(path)) and unwanted.isdisjoint(
            (whole, *whole.parents, path.resolve())
        )

    everything = [path for path in listing_of(folder).files if ending_of(path.name) or is_dicom(path)]
    # Outside a data set, a file with the name of one of its scans may hold that scan's labels.
    is_data_set = any(stem_of(path.name).lower().endswith("_gt") for path in everything)
    listed = list(filter(is_wanted, everything))
    mask_folders, dicom = other_labels(listed)
    for path in listed:
        if ending_of(path.name) and path.parent not in mask_folders and not is_for_no_input(path.name):
            case, likeness = _judge(path, path.relative_to(folder))
            if is_data_set and any(input_in_data_set(path.name, task) for task in builtin_tasks().values()):
                likeness = Likeness.SCAN
            if likeness == Likeness.SCAN or mark_of(path) not in MAPS:
                found[case_key(case)].append(LabelFiles(case, likeness, (path,)))
    # Beside a label file, these are most likely its exports.
    taken = {key for key, files in found.items() if any(one.likeness >= Likeness.BARE for one in files)}
    for other in map(label_file, (*mask_folders, *dicom)):
        if case_key(other.case) not in taken:
            found[case_key(other.case)].append(other)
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
