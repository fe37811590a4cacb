"""What the header of a DICOM file says about its slices."""

import datetime
import hashlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom
from pydicom.multival import MultiValue
from pydicom.uid import UID, CTImageStorage, MRImageStorage, PositronEmissionTomographyImageStorage

from MultiModalSegLib.data.series import Acquisition, Slice, Timing
from MultiModalSegLib.io.archives import archive_of
from MultiModalSegLib.messages import InputError

_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "MREchoSequence",
    "MRTimingAndRelatedParametersSequence",
    "MRModifierSequence",
    "MRImageFrameTypeSequence",
    "CTImageFrameTypeSequence",
)
_PERCENT = re.compile(r"(\d+(?:\.\d+)?) ?%")
_NO_AGENT = {"", "0", "n", "no", "none", "na", "n/a", "native", "-"}
_USUAL_CLASSES = {"CT": CTImageStorage, "MR": MRImageStorage, "PT": PositronEmissionTomographyImageStorage}
_SCAN_CLASSES = ("CT Image Storage", "MR Image Storage")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """pydicom parses lazily and raises many kinds of error; it also warns of oddities that do no harm."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise damaged(path) from error


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is cut short, damaged or not a DICOM image.", "Copy or export it again.")


def slices_in(path: Path) -> tuple[tuple[Acquisition, Slice], ...]:
    """There are none in a report, a DICOMDIR, a screenshot and the like."""
    with reading(path):
        status = path.stat()
        return _slices_in(path, (path.resolve(), status.st_size, status.st_mtime_ns))


def pixel_digest(path: Path) -> str:
    """Equal for files with the same stored pixels. A file that cannot be read equals no other."""
    with suppress(InputError), reading(path):
        return _pixel_digest(path, (path.resolve(), path.stat().st_mtime_ns))
    return str(path)


@lru_cache(maxsize=50_000)
def _pixel_digest(path: Path, version: object) -> str:
    with path.open("rb") as file:
        return hashlib.sha256(pydicom.dcmread(file, force=True).PixelData).hexdigest()


def frame_tags(dataset: pydicom.Dataset, frame: int) -> dict[str, Any]:
    """What a multi-frame file's functional groups say about one frame, by keyword."""
    groups = [
        *dataset.get("SharedFunctionalGroupsSequence", ()),
        *dataset.get("PerFrameFunctionalGroupsSequence", ())[frame : frame + 1],
    ]
    items = [item for group in groups for name in _FUNCTIONAL_GROUPS for item in group.get(name) or ()]
    return {name: item.get(name) for item in items for name in item.dir()}


@lru_cache(maxsize=50_000)  # the task is guessed from the same headers that the cases are then found in
def _slices_in(path: Path, version: object) -> tuple[tuple[Acquisition, Slice], ...]:
    with path.open("rb") as file:
        if archive_of(path):  # pydicom would open the file's name again for a value that it has put off
            dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            has_pixels = "BitsAllocated" in dataset
        else:
            dataset = pydicom.dcmread(file, defer_size="1 kB", force=True)
            has_pixels = "PixelData" in dataset
    kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    if not has_pixels:
        if not kind or not kind.is_valid or kind.name.endswith(_SCAN_CLASSES) or len(dataset) == 0:
            raise damaged(path)
        return ()
    if dataset.get("Modality") not in _USUAL_CLASSES or dataset.get("SamplesPerPixel", 1) != 1:
        return ()
    frames = (_frame(path, dataset, index) for index in range(int(dataset.get("NumberOfFrames") or 1)))
    return tuple(filter(None, frames))


def _frame(path: Path, dataset: pydicom.Dataset, index: int) -> tuple[Acquisition, Slice] | None:
    own = frame_tags(dataset, index)

    def values(*names: str) -> tuple[Any, ...]:
        """Of the first of the tags that is filled in."""
        for value in (own.get(name, dataset.get(name)) for name in names):
            if value is not None and str(value) != "":
                return tuple(value) if isinstance(value, MultiValue | list) else (value,)
        return ()

    def text(*names: str) -> str:
        return " ".join(map(str, values(*names))).strip()

    def numbers(*names: str) -> tuple[float, ...]:
        return tuple(map(float, values(*names)))

    def number(*names: str, default: float = 0) -> float:
        return (*numbers(*names), default)[0]

    position, cosines, spacing = map(
        numbers, ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    )
    if (len(position), len(cosines), len(spacing)) != (3, 6, 2):
        return None
    folder = str(path.absolute().parent)  # all that is left to go by where an anonymiser blanked the UIDs
    is_mr = dataset.Modality == "MR"
    acquisition = Acquisition(
        patient=f"{text('PatientID')}\\{text('PatientName')}",
        study=text("StudyInstanceUID", "FrameOfReferenceUID") or folder,
        series_uid=text("SeriesInstanceUID") or folder,
        number=text("SeriesNumber"),
        modality=dataset.Modality,
        description=text("SeriesDescription", "ProtocolName"),
        body_part=text("BodyPartExamined"),
        image_type=tuple(
            text("FrameType", "ImageType").upper().split() + text("ComplexImageComponent").split()
        ),
        technique=tuple(text("ScanningSequence", "AcquisitionContrast").split()),
        # Rounded, since scanners vary these slightly from slice to slice.
        echo_ms=round(number("EchoTime", "EffectiveEchoTime")) if is_mr else 0,
        repetition_ms=number("RepetitionTime"),
        inversion_ms=number("InversionTime", "InversionTimes"),
        with_contrast=text("ContrastBolusAgent").lower() not in _NO_AGENT
        or bool(dataset.get("ContrastBolusAgentSequence")),
        date=_date(text("StudyDate", "SeriesDate", "AcquisitionDate")),
        shape_yx=(dataset.Rows, dataset.Columns),
    )
    slope, intercept = number("RescaleSlope", default=1) or 1, number("RescaleIntercept")
    in_words = _PERCENT.search(f"{text('ImageComments')} {acquisition.description}")
    timing = Timing(
        percent=number("NominalPercentageOfCardiacPhase"),
        position=number("TemporalPositionIndex", "TemporalPositionIdentifier"),
        trigger_ms=number("NominalCardiacTriggerDelayTime") or number("TriggerTime"),
        percent_in_words=float(in_words[1]) if in_words else 0,
        acquisition=number("AcquisitionNumber"),
        instance=number("InstanceNumber"),
    )
    kind = UID(text("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", ""))
    if kind.type != "SOP Class":  # some anonymisers replace every UID
        kind = _USUAL_CLASSES[dataset.Modality]
    uids = str(kind), text("SOPInstanceUID"), text("SeriesInstanceUID")
    frames = int(number("NumberOfFrames")) or 1
    return acquisition, Slice(
        path, index, frames, *uids, position, cosines, spacing, slope, intercept, timing
    )


def _date(text: str) -> datetime.date | None:
    with suppress(ValueError):  # anonymisers leave all kinds of things here
        return datetime.date.fromisoformat(text.replace(".", ""))
    return None
