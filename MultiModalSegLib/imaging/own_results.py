"""Telling MultiModalSeg's own results from a user's files."""

from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.conventions import UNCERTAINTY, marked_task
from MultiModalSegLib.imaging.files import read_header
from MultiModalSegLib.imaging.label_files import is_seg


def is_result(path: Path) -> bool:
    with suppress(InputError):  # a damaged file is named when its case is read
        return bool(marked_task(read_header(path).fields))
    return False


def is_uncertainty_map(path: Path) -> bool:
    with suppress(InputError):
        return marked_task(read_header(path).fields) == UNCERTAINTY
    return False


def refuse_to_replace_foreign(path: Path, by_map: bool = False) -> None:
    """A result can be made again; a scan, or labels that someone drew, cannot."""
    if path.is_file() and _is_foreign(path):
        raise InputError(
            f"The output {path} would replace a scan or segmentation that MultiModalSeg did not write. "
            "Choose another name, or delete that file."
        )
    if path.is_file() and is_result(path) and is_uncertainty_map(path) != by_map:
        kind = "a segmentation" if by_map else "an uncertainty map"
        raise InputError(f"The output {path} would replace {kind}. Choose another name, or delete that file.")


def _is_foreign(path: Path) -> bool:
    if is_seg(path):
        from MultiModalSegLib.imaging.dicom.seg import is_foreign_dicom

        return is_foreign_dicom(path)
    with suppress(InputError):  # what is no image, such as an empty temporary file, is not worth keeping
        return not marked_task(read_header(path).fields)
    return False
