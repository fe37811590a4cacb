"""Telling MultiModalSeg's own results from a user's files."""

from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.conventions import UNCERTAINTY, marked_task
from MultiModalSegLib.imaging.files import read_header
from MultiModalSegLib.imaging.label_files import is_seg


def mark_of(path: Path) -> str | None:
    """A result's task, or UNCERTAINTY; empty for any other image, and None for what is no image."""
    with suppress(InputError):  # a damaged file is named when its case is read
        return marked_task(read_header(path).fields) or ""
    return None


def is_result(path: Path) -> bool:
    return bool(mark_of(path))


def refuse_to_replace_foreign(path: Path, by_map: bool = False) -> None:
    """A result can be made again; a scan, or labels that someone drew, cannot."""
    mark = mark_of(path)
    is_foreign = mark == ""  # what is no image, such as an empty temporary file, is not worth keeping
    if is_seg(path) and path.is_file():
        from MultiModalSegLib.imaging.dicom.seg import is_foreign_dicom

        is_foreign = is_foreign_dicom(path)
    if is_foreign:
        raise InputError(
            f"The output {path} would replace a scan or segmentation that MultiModalSeg did not write. "
            "Choose another name, or delete that file."
        )
    if mark and (mark == UNCERTAINTY) != by_map:
        kind = "a segmentation" if by_map else "an uncertainty map"
        raise InputError(f"The output {path} would replace {kind}. Choose another name, or delete that file.")
