"""Writing a result so that it says what its values mean, and replaces nothing that a person changed."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.io.formats import (
    CHECKSUM,
    OWN_MARK,
    UNCERTAINTY,
    WITHOUT,
    ending_of,
    is_nifti,
    marked_checksum,
    marked_task,
)
from MultiModalSegLib.io.images import read_header, read_labels, write_volume
from MultiModalSegLib.io.seg_nrrd import segmentation_header
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.storage import whole_or_nothing

OUTPUT_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha")
SEG_ENDING = ".dcm"
REPLACED_FOLDER = ".replaced"
_NIFTI_MARK_BYTES = 79


def check_output_name(path: Path) -> None:
    if ending_of(path.name) not in OUTPUT_ENDINGS and not is_seg(path):
        endings = ", ".join((*OUTPUT_ENDINGS, SEG_ENDING))
        raise InputError(f"Cannot write {path}: its name must end in one of {endings}.")


def is_seg(path: Path) -> bool:
    return path.suffix.lower() == SEG_ENDING


def seg_source(path: Path, scan: Series | Path | None) -> Series:
    if not isinstance(scan, Series):
        raise InputError(
            f"Cannot write {path}: a DICOM SEG refers to its source series, and {scan or 'the input'} is "
            "not DICOM.",
            "Give the DICOM series, or write .seg.nrrd.",
        )
    return scan


def write_labels(
    labels: Volume,
    path: Path,
    task: Task,
    structures: Sequence[Structure],
    algorithm: str,
    scan: Series | Path | None = None,
) -> list[Note]:
    """`structures` are those that were looked for, found or not; `scan` is the one whose grid they are on."""
    check_output_name(path)
    checksum = checksum_of(labels.voxels_zyx)
    notes = _protect_earlier(path, checksum)
    if is_seg(path):
        from MultiModalSegLib.io.dicom.seg import write_seg

        write_seg(labels, path, seg_source(path, scan), structures, algorithm)
        return notes
    others = [one.name for one in task.structures if one not in structures]
    without = WITHOUT + ",".join(others) if 0 < len(others) < len(task.structures) else ""
    header = _own_mark(task.name + without, checksum, path)
    if ending_of(path.name) == ".seg.nrrd":
        header |= segmentation_header(labels.grid, structures, algorithm + without)  # Slicer keeps only this
    write_volume(labels, path, header, scan if isinstance(scan, Path) else None)
    return notes


def write_uncertainty(percent: Volume, path: Path, scan: Series | Path | None) -> list[Note]:
    checksum = checksum_of(percent.voxels_zyx)
    notes = _protect_earlier(path, checksum, by_map=True)
    header = _own_mark(UNCERTAINTY, checksum, path)
    write_volume(percent, path, header, scan if isinstance(scan, Path) else None)
    return notes


def _own_mark(kind: str, checksum: str, path: Path) -> dict[str, str]:
    if is_nifti(path):  # a long name is cut, so that the checksum is not
        room = _NIFTI_MARK_BYTES - len(OWN_MARK + CHECKSUM + checksum)
        kind = kind.encode()[:room].decode(errors="ignore")
    mark = OWN_MARK + kind + CHECKSUM + checksum
    return dict.fromkeys(("descrip", "ITK_FileNotes"), mark)  # NIfTI's one free-text field


def checksum_of(labels_zyx: np.ndarray) -> str:
    """Return a checksum that does not depend on the number type that holds the labels."""
    box = bounding_box(labels_zyx) or (slice(0, 0),) * 3
    digest = hashlib.sha256(ascii((labels_zyx.shape, [part.start for part in box])).encode())
    digest.update(labels_zyx[box].astype("<u2").tobytes())
    return digest.hexdigest()[:12]


def _protect_earlier(path: Path, new_checksum: str, by_map: bool = False) -> list[Note]:
    """Refuse to replace a result that was edited. One too old to tell is copied aside, unless it is equal."""
    refuse_to_replace_foreign(path, by_map)
    stated, actual = _checksums(path)
    if actual in (stated, new_checksum):
        return []
    if stated:
        raise InputError(
            f"{path} has been changed since MultiModalSeg wrote it, so it is kept.",
            "Choose another output, or delete that file.",
            code="edited-result",
            subject=str(path),
        )
    copy = path.parent / REPLACED_FOLDER / actual / path.name
    with whole_or_nothing(copy) as draft:
        shutil.copyfile(path, draft)
    return [
        Note(
            f"The earlier result could not be checked for edits, so it was copied to {copy}.", code="replaced"
        )
    ]


def _checksums(path: Path) -> tuple[str, str]:
    """The checksum that a result states, and that of its voxels; both empty if there is nothing to keep."""
    if is_seg(path):
        from MultiModalSegLib.io.dicom.seg import seg_checksums

        return seg_checksums(path)
    if not is_result(path):
        return "", ""
    try:
        return marked_checksum(read_header(path).fields), checksum_of(read_labels(path)[0].voxels_zyx)
    except InputError:  # cut short, or edited into something that is no plain label map
        return "", hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def mark_of(path: Path) -> str | None:
    """A result's task, or UNCERTAINTY; empty for any other image, and None for what is no image."""
    with suppress(InputError):  # a damaged file is named when its case is read
        return marked_task(read_header(path).fields) or ""
    return None


def is_result(path: Path) -> bool:
    return bool(mark_of(path))


def refuse_to_replace_foreign(path: Path, by_map: bool = False) -> None:
    """Refuse an output in place of a scan or of labels that someone drew, which cannot be made again."""
    mark = mark_of(path)
    is_foreign = mark == ""  # what is no image, such as an empty temporary file, is not worth keeping
    if is_seg(path) and path.is_file():
        from MultiModalSegLib.io.dicom.seg import is_foreign_dicom

        is_foreign = is_foreign_dicom(path)
    if is_foreign:
        raise InputError(
            f"The output {path} would replace a scan or segmentation that MultiModalSeg did not write.",
            "Choose another name, or delete that file.",
        )
    if mark and (mark == UNCERTAINTY) != by_map:
        kind = "a segmentation" if by_map else "an uncertainty map"
        raise InputError(
            f"The output {path} would replace {kind}.", "Choose another name, or delete that file."
        )
