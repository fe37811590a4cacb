"""Writing a result so that the file says what its values mean."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.io.formats import OWN_MARK, UNCERTAINTY, WITHOUT, ending_of, marked_task
from MultiModalSegLib.io.images import read_header, write_volume
from MultiModalSegLib.io.seg_nrrd import segmentation_header
from MultiModalSegLib.messages import InputError

OUTPUT_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha")
SEG_ENDING = ".dcm"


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
) -> None:
    """`structures` are those that were looked for, found or not; `scan` is the one whose grid they are on."""
    check_output_name(path)
    if is_seg(path):
        from MultiModalSegLib.io.dicom.seg import write_seg

        return write_seg(labels, path, seg_source(path, scan), structures, algorithm)
    others = [one.name for one in task.structures if one not in structures]
    without = WITHOUT + ",".join(others) if 0 < len(others) < len(task.structures) else ""
    header = _own_mark(task.name + without)
    if ending_of(path.name) == ".seg.nrrd":
        header |= segmentation_header(labels.grid, structures, algorithm + without)  # Slicer keeps only this
    write_volume(labels, path, header, scan if isinstance(scan, Path) else None)


def write_uncertainty(percent: Volume, path: Path, scan: Series | Path | None) -> None:
    write_volume(percent, path, _own_mark(UNCERTAINTY), scan if isinstance(scan, Path) else None)


def _own_mark(kind: str) -> dict[str, str]:
    return dict.fromkeys(("descrip", "ITK_FileNotes"), OWN_MARK + kind)  # NIfTI's one free-text field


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
