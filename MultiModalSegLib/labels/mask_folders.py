"""A folder with one mask for each structure, named after it, as TotalSegmentator writes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.segments import Segment, Segments, segments_of_masks
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.io.formats import ending_of, stem_of
from MultiModalSegLib.io.images import read_header, read_volume
from MultiModalSegLib.labels.vocabulary import by_name
from MultiModalSegLib.messages import InputError, require

NO_MASKS = "No masks"  # the header's key for the images there that are no masks
# How the names of structures start where no task knows them. Only these tell them from a cohort's cases.
_ANATOMY = re.compile(
    r"(?i)((left|right|l|r)[\W_])?(adrenal|aorta|artery|bladder|body|bone|bowel|brain|brainstem|colon|ctv|cyst"
    r"|femur|gallbladder|gtv|heart|hip|kidney|lesion|liver|lung|muscle|o?edema|o?esophagus|pancreas|parotid"
    r"|prostate|ptv|rectum|rib|skull|spinal|spleen|stomach|trachea|tumou?r|vein|ventricle|vertebrae?)s?(?![a-z])"
)


def is_mask_folder(folder: Path) -> bool:
    """Whether its files are the structures of one case, and not the cases of a cohort."""
    names = _names(_image_files(folder)) if folder.is_dir() else {}
    telling = [path for path, name in names.items() if _names_a_structure(name)]
    if len(telling) < 2:
        return False
    with suppress(InputError):
        first, *others = (read_header(path).grid for path in telling)
        alike = first and all(
            other and sorted(other.shape_zyx) == sorted(first.shape_zyx) for other in others
        )
        return bool(alike) and all(_mask_in(path) for path in telling[:2])
    return False


def other_files(folder: Path) -> dict[Path, str]:
    """The images in a folder of masks whose names say nothing of anatomy. They may be masks too, or scans."""
    return {path: name for path, name in _names(_image_files(folder)).items() if not _names_a_structure(name)}


def read_mask_folder(folder: Path) -> Segments:
    """Masks may overlap. A scan that lies among them is passed over."""
    names = _names(_image_files(folder))
    masks, others = {}, []
    for path, name in names.items():
        if mask := _mask_in(path):
            whole = mask.upright()
            small = whole.cropped(bounding_box(whole.voxels_zyx) or (slice(0, 1),) * 3)
            masks[path] = whole.grid, mask.grid, Volume(small.voxels_zyx.copy(), small.grid)
        else:
            require(
                not _is_known(name), f"{path} is named as a structure, but is no binary mask.", "Check it."
            )
            others.append(path.name)
    require(
        masks,
        f"{folder} holds no binary masks.",
        "Give a label file, or a folder with a mask for each structure.",
    )
    (first, (upright, grid, _)), *_ = masks.items()
    for path, (other, *_) in masks.items():
        require(
            other.matches(upright),
            f"{path} ({other.describe()}) and {first} ({upright.describe()}) lie on different grids.",
            "Save all the masks with the geometry of their scan.",
            code="geometry",
        )
    segments = _segments([names[path] for path in masks])
    parts = zip(segments, (small for *_, small in masks.values()), strict=True)
    return segments_of_masks(folder, grid, parts, {NO_MASKS: ", ".join(others)})


def _segments(names: Sequence[str]) -> Iterator[Segment]:
    """Files such as label_4 keep their number as their value."""
    numbers = [re.fullmatch(r"(?i)(?:segment|label|class)?[\W_]*([1-9]\d{0,3})", name) for name in names]
    for place, (name, number) in enumerate(zip(names, numbers, strict=True), 1):
        yield Segment((int(number[1]),)) if number and all(numbers) else Segment((place,), name)


def _image_files(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if ending_of(path.name) and not path.name.startswith("."))
    return sorted(files, key=lambda path: path.name)


def _names(files: Sequence[Path]) -> dict[Path, str]:
    """Less the words that all share, such as the case's name, unless they belong to the structures' names."""
    stems = [stem_of(path.name) for path in files]
    words = [re.findall(r"[^\W_]+|[\W_]+", stem) for stem in stems]
    start, end = _shared(words), _shared([one[::-1] for one in words])
    own = ["".join(one[start : len(one) - end]) or stem for one, stem in zip(words, stems, strict=True)]
    best = max(
        (stems, own), key=lambda names: (sum(map(_is_known, names)), sum(map(_names_a_structure, names)))
    )
    return dict(zip(files, best, strict=True))


def _shared(lists: Sequence[Sequence[str]]) -> int:
    """How many items all the lists start with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def _is_known(name: str) -> bool:
    return any(by_name(name, task) for task in builtin_tasks().values())


def _names_a_structure(name: str) -> bool:
    """A name such as liver_12 or brain_case2 is a case's, but vertebrae_L1 and rib_left_2 are not."""
    is_numbered = re.search(
        r"\d", re.sub(r"(?i)(?<=_)[clts]\d\d?$|(?<=left_)\d\d?$|(?<=right_)\d\d?$", "", name)
    )
    return _is_known(name) or bool(_ANATOMY.match(name) and not is_numbered)


def _mask_in(path: Path) -> Volume | None:
    """None for an image with more than one value beside 0."""
    volume = read_volume(path)
    marked = volume.voxels_zyx != 0
    values = volume.voxels_zyx[marked]
    return Volume(marked, volume.grid) if np.all(values == values[:1]) else None
