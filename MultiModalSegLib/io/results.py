"""Writing a result so that it says what its values mean, and replaces nothing that a person changed."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance, State
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.formats import (
    CHECKSUM,
    MAPS,
    OWN_MARK,
    PROBABILITIES,
    RECORD,
    UNCERTAINTY,
    WITHOUT,
    ending_of,
    is_nifti,
    marked_checksum,
    marked_task,
)
from MultiModalSegLib.io.images import image_of, read_header, write_volume
from MultiModalSegLib.io.phases import read_label_phases, read_phases, require_holds_phases, write_phases
from MultiModalSegLib.io.provenance import (
    ALGORITHM_NAME,
    ALGORITHM_TYPE,
    algorithm_type,
    is_of_same_labels,
    labels_checksum,
    record_of,
    recorded,
)
from MultiModalSegLib.io.remarks import Remarks, remarks_tag
from MultiModalSegLib.io.seg_nrrd import segmentation_header
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.storage import whole_or_nothing

OUTPUT_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".seq.nrrd", ".mha")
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
    labels: Volume | LabelPhases,
    path: Path,
    task: Task,
    structures: Sequence[Structure],
    algorithm: str,
    scan: Series | Path | None = None,
    state: State = "automatic",
    remarks: Remarks | None = None,
) -> list[Note]:
    """`structures` are those that were looked for, found or not; `scan` is the one whose grid they are on.

    `algorithm` and `state` are the labels' provenance, which `read_label_map` gives back.
    """
    check_output_name(path)
    if isinstance(labels, LabelPhases):
        require_holds_phases(path, "The result")
    checksum, provenance = labels_checksum(labels), Provenance(algorithm, state)
    record = _record(labels, provenance)
    without = _without(task, [one.name for one in structures])
    notes = _protect_earlier(path, checksum, record)
    remarked = record + remarks_tag(remarks or Remarks(), labels.grid)
    if is_seg(path) and isinstance(labels, Volume):
        from MultiModalSegLib.io.dicom.seg import write_seg

        marks = [OWN_MARK + task.name + without, remarked]
        write_seg(labels, path, seg_source(path, scan), structures, provenance, marks)
        return notes
    header = _own_mark(task.name + without, checksum, path) | {RECORD: remarked}
    if ending_of(path.name) == ".seg.nrrd":
        tags = {ALGORITHM_TYPE: algorithm_type(state), ALGORITHM_NAME: algorithm + without}
        tags[RECORD] = record.removeprefix(f"{RECORD}:")
        header |= segmentation_header(labels.grid, structures, tags)  # Slicer keeps only this
    _write(labels, path, header, scan)
    return notes


def labels_image(
    labels: Volume | LabelPhases,
    task: Task,
    structures: Sequence[Structure],
    provenance: Provenance,
    remarks: Remarks,
) -> sitk.Image:
    """The labels with the header that `write_labels` gives them, so that they say what they mean."""
    kind = task.name + _without(task, [one.name for one in structures])
    header = _own_mark(kind, labels_checksum(labels))
    return image_of(
        labels, header | {RECORD: _record(labels, provenance) + remarks_tag(remarks, labels.grid)}
    )


def _record(labels: Volume | LabelPhases, provenance: Provenance) -> str:
    return record_of(labels if isinstance(labels, Volume) else labels[0], provenance)


def write_contours(
    masks: Iterable[tuple[Structure, Volume]],
    labels: Volume,
    path: Path,
    task: Task,
    names: Sequence[str],
    provenance: Provenance,
    series: Series,
) -> list[Note]:
    """Write an RT Structure Set of `masks`, which are the structures and regions `names` of `labels`."""
    from MultiModalSegLib.io.dicom.rtstruct import write_rtstruct

    record = record_of(labels, provenance)
    notes = _protect_earlier(path, None, record)
    others = ",".join(name for name in task.structure_names if name not in names)
    write_rtstruct(
        masks, path, series, provenance, [OWN_MARK + task.name + (others and WITHOUT + others), record]
    )
    return notes


def _without(task: Task, names: Sequence[str]) -> str:
    others = [name for name in task.structure_names if name not in names]
    return WITHOUT + ",".join(others) if 0 < len(others) < len(task.structures) else ""


def write_uncertainty(percent: Volume | LabelPhases, path: Path, scan: Series | Path | None) -> list[Note]:
    checksum = labels_checksum(percent)
    notes = _protect_earlier(path, checksum, kind=UNCERTAINTY)
    header = _own_mark(UNCERTAINTY, checksum, path)
    _write(percent, path, header, scan)
    return notes


def write_probabilities(
    maps: Mapping[str, np.ndarray], grid: Grid, path: Path, scan: Series | Path | None
) -> list[Note]:
    """Write a 4D NIfTI file with a volume for each map. A comment in its header lists their names."""
    volumes = LabelPhases(grid, maps.values())  # packed, so that only one at a time is whole
    checksum, names = _fractions_checksum(volumes), ", ".join(maps)
    notes = _protect_earlier(path, checksum, kind=PROBABILITIES)
    _write(volumes, path, _own_mark(PROBABILITIES, checksum, path) | {RECORD: f"{RECORD} of {names}"}, scan)
    return [*notes, Note(f"The volumes of {path} are the probabilities of {names}.", code=PROBABILITIES)]


def _fractions_checksum(volumes: Iterable[Volume]) -> str:
    digest = hashlib.sha256()
    for volume in volumes:
        digest.update(np.ascontiguousarray(volume.voxels_zyx, "<f4").data)
    return digest.hexdigest()[:12]


def _write(
    labels: Volume | LabelPhases, path: Path, header: dict[str, str], scan: Series | Path | None
) -> None:
    file = scan if isinstance(scan, Path) else None
    if isinstance(labels, Volume):
        write_volume(labels, path, header, file)
    else:
        write_phases(labels, path, header, file)


def _own_mark(kind: str, checksum: str, path: Path | None = None) -> dict[str, str]:
    if path and is_nifti(path):  # a long name is cut, so that the checksum is not
        room = _NIFTI_MARK_BYTES - len(OWN_MARK + CHECKSUM + checksum)
        kind = kind.encode()[:room].decode(errors="ignore")
    mark = OWN_MARK + kind + CHECKSUM + checksum
    return dict.fromkeys(("descrip", "ITK_FileNotes"), mark)  # NIfTI's one free-text field


def _protect_earlier(path: Path, new_checksum: str | None, record: str = "", kind: str = "") -> list[Note]:
    """Refuse to replace a result that was edited.

    One too old to tell is copied aside, unless it is equal. So are edits that give way to other edits.
    """
    refuse_to_replace_foreign(path, kind)
    stated, actual, header = _checksums(path)
    # A DICOM file's checksum is not of voxels, so there the records tell whether the labels are the same.
    holds_edits = bool(recorded(header).edited and stated) and not (
        is_seg(path) and is_of_same_labels(header, record)
    )
    if actual == new_checksum or (actual == stated and not holds_edits):
        return []
    if stated and (actual != stated or not recorded({RECORD: record}).edited):
        change = (
            "holds a person's edits" if actual == stated else "has been changed since MultiModalSeg wrote it"
        )
        raise InputError(
            f"{path} {change}, so it is kept.",
            "Choose another output, or delete that file.",
            code="edited-result",
            subject=str(path),
        )
    copy = path.parent / REPLACED_FOLDER / actual / path.name
    with whole_or_nothing(copy) as draft:
        shutil.copyfile(path, draft)
    reason = "held a person's edits" if holds_edits else "could not be checked for edits"
    return [Note(f"The earlier result {reason}, so it was copied to {copy}.", code="replaced")]


def _checksums(path: Path) -> tuple[str, str, dict[str, str]]:
    """The checksum that a result states, that of its voxels, and its header, if it is worth keeping."""
    if is_seg(path):
        from MultiModalSegLib.io.dicom.derived import checksums

        return checksums(path)
    if not is_result(path):
        return "", "", {}
    try:
        header = read_header(path).fields
        if marked_task(header) == PROBABILITIES:
            return marked_checksum(header), _fractions_checksum(read_phases(path)), header
        labels = read_label_phases(path)
    except InputError:  # cut short, or edited into something that is no plain label map
        return "", hashlib.sha256(path.read_bytes()).hexdigest()[:12], {}
    return marked_checksum(header), labels_checksum(labels), header


def mark_of(path: Path) -> str | None:
    """A result's task, or one of MAPS; empty for any other image, and None for what is no image."""
    with suppress(InputError):  # a damaged file is named when its case is read
        return marked_task(read_header(path).fields) or ""
    return None


def is_result(path: Path) -> bool:
    return bool(mark_of(path))


def refuse_to_replace_foreign(path: Path, kind: str = "") -> None:
    """Refuse an output in place of a scan or of labels that someone drew, which cannot be made again.

    `kind` is one of MAPS, where the output is no segmentation.
    """
    mark = mark_of(path)
    is_foreign = mark == ""  # what is no image, such as an empty temporary file, is not worth keeping
    if is_seg(path) and path.is_file():
        from MultiModalSegLib.io.dicom.derived import is_foreign_dicom

        is_foreign = is_foreign_dicom(path)
    if is_foreign:
        raise InputError(
            f"The output {path} would replace a scan or segmentation that MultiModalSeg did not write.",
            "Choose another name, or delete that file.",
        )
    if mark and MAPS.get(mark) != MAPS.get(kind):
        there = MAPS.get(mark, "a segmentation")
        raise InputError(
            f"The output {path} would replace {there}.", "Choose another name, or delete that file."
        )
