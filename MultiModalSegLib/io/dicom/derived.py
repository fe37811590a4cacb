"""What a DICOM SEG and an RT Structure Set share: their source series, our marks in them, and saving."""

import hashlib
import io
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
from pydicom.sr.coding import Code as DicomCode

from MultiModalSegLib.data.series import Series, Slice
from MultiModalSegLib.data.task import Code
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.dicom.headers import reading
from MultiModalSegLib.io.provenance import INTACT, recorded
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import whole_or_nothing

MAKER = "MultiModalSeg"
SEG, RTSTRUCT = "SEG", "RTSTRUCT"
FRAME_OF_REFERENCE = "FrameOfReferenceUID"
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_COMMENT_TAGS = {SEG: "ImageComments", RTSTRUCT: "StructureSetDescription"}
_CHECKSUM = "Checksum of the frames as written: "
_GRID = "Drawn on: "  # neither format holds the scan's whole grid; with it, ours are read back exactly
_LONGEST_TEXT = 64


def read_dataset(path: Path, whole: bool = True) -> pydicom.Dataset:
    with reading(path), path.open("rb") as file:
        return pydicom.dcmread(file, stop_before_pixels=not whole, force=True)


def kind_of(path: Path) -> str:
    """SEG or RTSTRUCT; empty for any other DICOM file. Only its first few tags are read."""
    with suppress(InputError), reading(path), path.open("rb") as file:
        start = pydicom.filereader.read_partial(file, lambda tag, *_: tag > 0x00080060, force=True)
        return start.Modality if start.get("Modality") in _COMMENT_TAGS else ""
    return ""


def referenced_images(path: Path) -> set[str]:
    dataset = read_dataset(path, whole=False)
    with reading(path):
        lists = [
            *dataset.get("ReferencedSeriesSequence", ()),
            *dataset.get("ReferencedFrameOfReferenceSequence", ()),
        ]
        return {
            str(tag.value)
            for one in lists
            for tag in one.iterall()
            if tag.keyword == "ReferencedSOPInstanceUID"
        }


def source_of(series: Series) -> pydicom.Dataset:
    """The tags of a series' first file, with stand-ins for the UIDs that an anonymiser blanked."""
    source = read_dataset(series.files[0], whole=False)
    with reading(series.files[0]):
        source.decode()
        source.StudyInstanceUID = source.get("StudyInstanceUID") or stand_in(series.acquisition.study)
        source.FrameOfReferenceUID = source.get(FRAME_OF_REFERENCE) or stand_in(series.acquisition.series_uid)
    return source


def slices_by_plane(series: Series, grid: Grid) -> dict[int, Slice]:
    return {plane_at(one.position_lps_mm, grid): one for one in series.slices}


def plane_at(position_lps_mm: tuple[float, ...], grid: Grid) -> int:
    return round(float(np.linalg.solve(grid.zyx_to_lps, [*map(float, position_lps_mm), 1])[0]))


def slices_by_series(series: Series) -> dict[str, list[Slice]]:
    """One slice for each file, by the UID of the series that it states."""
    found: dict[str, list[Slice]] = {}
    for one in {one.path: one for one in series.slices}.values():
        found.setdefault(one.series_uid or stand_in(series.acquisition.series_uid + series.key), []).append(
            one
        )
    return found


def reference_to(one: Slice, with_frame: bool = False) -> pydicom.Dataset:
    uid = one.uid or stand_in(str(one.path.resolve()))
    frame = {"ReferencedFrameNumber": one.frame + 1} if with_frame and one.frames > 1 else {}
    return item(ReferencedSOPClassUID=one.sop_class, ReferencedSOPInstanceUID=uid, **frame)


def item(**values: object) -> pydicom.Dataset:
    dataset = pydicom.Dataset()
    for name, value in values.items():
        setattr(dataset, name, value)
    return dataset


def stand_in(about: str) -> str:
    """For a UID that an anonymiser blanked; the same in every result for that source."""
    return pydicom.uid.generate_uid(entropy_srcs=[ascii(about)])


def short_text(text: str) -> str:
    return " ".join(text.replace("\\", "/").split()).encode()[:_LONGEST_TEXT].decode(errors="ignore")


def code_of(code: Code) -> DicomCode:
    """A value may be followed by its modifier's, as in `Segment.term`."""
    return DicomCode(code.value.partition("+")[0], code.scheme, short_text(code.meaning))


def term_in(dataset: pydicom.Dataset, sequence: str, modifiers: str) -> str:
    """A coded type as `Segment.term` has it. "Tissue" is what programs put where nobody has chosen."""
    for code in dataset.get(sequence) or ():
        value = code.get("CodeValue") or code.get("LongCodeValue")
        if value and value not in ("85756007", "T-D0050"):
            more = [one.get("CodeValue") for one in code.get(modifiers) or ()]
            return "+".join(filter(None, [f"{code.get('CodingSchemeDesignator', '')}^{value}", *more[:1]]))
    return ""


def save(dataset: pydicom.Dataset, marks: list[str], grid: Grid, path: Path) -> None:
    """`marks` are lines that `header_of` gives back."""
    checksum, drawn_on = _checksum(dataset), json.dumps([grid.shape_zyx, grid.zyx_to_lps.round(7).tolist()])
    dataset.SpecificCharacterSet = "ISO_IR 192"
    setattr(
        dataset,
        _COMMENT_TAGS[dataset.Modality],
        "\r\n".join([*marks, _GRID + drawn_on, _CHECKSUM + checksum]),
    )
    # pydicom would put a traceback into a full disk's message.
    dataset.save_as(content := io.BytesIO(), enforce_file_format=True)
    with whole_or_nothing(path) as draft:
        draft.write_bytes(content.getvalue())
        if draft.stat().st_size != content.tell():
            raise OSError("it did not reach the disk whole")


def header_of(dataset: pydicom.Dataset, tags: Mapping[str, set[str]]) -> dict[str, str]:
    """Our marks, and the segments' `tags` as Slicer would store them."""
    header = {f"Comment{number}": line for number, line in enumerate(_comment(dataset).splitlines())}
    header["Tags"] = "".join(
        f"{tag}:{value}|" for tag, values in tags.items() for value in sorted(values) if value
    )
    if stated := _stated_checksum(dataset):
        header[INTACT] = "yes" if stated == _checksum(dataset) else "no"
    return header


def stored_grids(header: Mapping[str, str]) -> list[Grid]:
    """The grid that one of our results lies on; none for any other file."""
    stored = (json.loads(line.removeprefix(_GRID)) for line in header.values() if line.startswith(_GRID))
    return [Grid(tuple(shape_zyx), np.array(matrix, float)) for shape_zyx, matrix in stored]


def is_foreign_dicom(path: Path) -> bool:
    """Any DICOM object but a result of ours."""
    if not pydicom.misc.is_dicom(path):
        return bool(kind_of(path))
    with reading(path):
        return pydicom.dcmread(path, specific_tags=["Manufacturer"]).get("Manufacturer") != MAKER


def checksums(path: Path) -> tuple[str, str, dict[str, str]]:
    """The checksum that a result states, that of its content, and its marks; none for what is no DICOM."""
    if not path.is_file() or not pydicom.misc.is_dicom(path):
        return "", "", {}
    dataset = read_dataset(path)
    with reading(path):
        return _stated_checksum(dataset), _checksum(dataset), {"Comment": _comment(dataset)}


def is_untouched_result(path: Path) -> bool:
    """Whether it is a model's own answer, and so no reference."""
    if is_foreign_dicom(path):
        return False
    stated, actual, header = checksums(path)
    return stated in ("", actual) and (not stated or recorded(header).state == "automatic")


def contour_text(contour: pydicom.Dataset) -> bytes:
    """pydicom would take ten times as long to make an object of each number."""
    return (
        bytes(contour.get_item("ContourData").value or b"").strip(b" \0") if "ContourData" in contour else b""
    )


def _comment(dataset: pydicom.Dataset) -> str:
    return str(dataset.get(_COMMENT_TAGS.get(dataset.get("Modality", ""), "ImageComments")) or "")


def _stated_checksum(dataset: pydicom.Dataset) -> str:
    return _comment(dataset).partition(_CHECKSUM)[2]


def _checksum(dataset: pydicom.Dataset) -> str:
    """A voxel's label is in its frame's bits, segment and place, or in its structure's name and contours."""
    digest = hashlib.sha256(dataset.get("PixelData", b"").rstrip(b"\0"))  # less the padding
    for frame in dataset.get("PerFrameFunctionalGroupsSequence", ()):
        numbers = [int(one.ReferencedSegmentNumber) for one in frame.get("SegmentIdentificationSequence", ())]
        places = [one.ImagePositionPatient for one in frame.get("PlanePositionSequence", ())]
        stored_mm = [float(str(mm)) for place in places for mm in place]  # the text has fewer digits
        digest.update(ascii((numbers, stored_mm)).encode())
    for roi in dataset.get("StructureSetROISequence", ()):
        digest.update(ascii((int(roi.ROINumber), roi.get("ROIName"))).encode())
    for roi in dataset.get("ROIContourSequence", ()):
        contours = map(contour_text, roi.get("ContourSequence") or ())
        digest.update(b"|".join([b"%d" % roi.ReferencedROINumber, *contours]))
    return digest.hexdigest()[:12]
