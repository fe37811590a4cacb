"""From the headers of unsorted DICOM files to series."""

import datetime
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import pydicom
from pydicom.multival import MultiValue

from MultiModalSegLib.data.series import FEWEST_SLICES, Acquisition, Series, Slice
from MultiModalSegLib.messages import InputError

_PHASE_TAGS = {
    "NominalPercentageOfCardiacPhase": "cardiac phase",
    "TemporalPositionIdentifier": "time point",
    "TemporalPositionIndex": "time point",
    "NominalCardiacTriggerDelayTime": "trigger delay",
    "TriggerTime": "trigger time",
    "AcquisitionNumber": "acquisition",
}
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
_NO_AGENT = {"", "0", "n", "no", "none", "na", "n/a", "native", "-"}
_SCAN_CLASSES = ("CT Image Storage", "MR Image Storage")
_SAME_COSINE = 1e-3


@dataclass(frozen=True)
class Index:
    series: tuple[Series, ...]
    damaged: tuple[Path, ...]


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


def index_of(files: Iterable[Path]) -> Index:
    groups: dict[Acquisition, dict[object, Slice]] = defaultdict(dict)
    unreadable = []
    for path in files:
        try:
            with reading(path):
                status = path.stat()
                found = _slices_in(path, (path.resolve(), status.st_size, status.st_mtime_ns))
        except InputError:
            unreadable.append(path)
            continue
        for acquisition, one in found:  # a second copy of a file is not a second slice
            groups[acquisition].setdefault((one.uid or path, one.frame, one.position_lps_mm), one)
    volumes = [
        series
        for acquisition, slices in groups.items()
        for parallel in _by_orientation(slices.values())
        for series in _by_phase(acquisition, parallel)
    ]
    return Index(tuple(_with_keys(volumes)), tuple(unreadable))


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
    """None for a report, a DICOMDIR, a screenshot and the like."""
    dataset = pydicom.dcmread(path, defer_size="1 kB", force=True)
    kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    if "PixelData" not in dataset:
        if not kind or not kind.is_valid or kind.name.endswith(_SCAN_CLASSES) or len(dataset) == 0:
            raise damaged(path)
        return ()
    if dataset.get("Modality") not in ("CT", "MR", "PT") or dataset.get("SamplesPerPixel", 1) != 1:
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
    phase = tuple(map(number, _PHASE_TAGS))
    kind = text("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", "")
    uid = text("SOPInstanceUID")
    return acquisition, Slice(path, index, kind, uid, position, cosines, spacing, slope, intercept, phase)


def _date(text: str) -> datetime.date | None:
    with suppress(ValueError):  # anonymisers leave all kinds of things here
        return datetime.date.fromisoformat(text.replace(".", ""))
    return None


def _by_orientation(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Scanners put a picture of the slices' layout into a series, at right angles to the rest."""
    groups: list[list[Slice]] = []
    for one in slices:
        group = next((g for g in groups if math.dist(g[0].cosines, one.cosines) < _SAME_COSINE), None)
        if group is None:
            groups.append(group := [])
        group.append(one)
    return groups


def _by_phase(acquisition: Acquisition, slices: Sequence[Slice]) -> list[Series]:
    """Where every place is imaged equally often, make one volume for each time, if a tag orders them."""
    normal = np.cross(slices[0].cosines[:3], slices[0].cosines[3:])
    slices = sorted(slices, key=lambda one: float(normal @ one.position_lps_mm))
    places = defaultdict(list)
    for one in slices:
        places[tuple(round(mm, 2) for mm in one.position_lps_mm)].append(one)
    times = max(map(len, places.values()))
    for index, title in enumerate(_PHASE_TAGS.values()):
        timed = [{one.phase[index]: one for one in place} for place in places.values()]
        if times > 1 and all(len(place) == times for place in timed):
            # Each slice of a cine has its own heartbeat, so phases are matched by rank and not by time.
            phases = zip(*([place[time] for time in sorted(place)] for place in timed), strict=True)
            return [Series(acquisition, own, phase=f"{title} {own[0].phase[index]:g}") for own in phases]
    return [Series(acquisition, tuple(slices))]


def _with_keys(volumes: Iterable[Series]) -> Iterator[Series]:
    numbered = defaultdict(list)
    for series in volumes:
        about = series.acquisition
        numbered[about.patient, about.study, about.number or "0"].append(series)
    for (*_, number), parts in sorted(numbered.items(), key=lambda item: (len(item[0][2]), item[0][2])):
        whole = [part for part in parts if len(part.slices) >= FEWEST_SLICES] or parts[:1]
        keyed = sorted(whole, key=lambda one: one.acquisition.echo_ms)
        keys = (number + letter * size for size in count(1) for letter in ascii_lowercase)
        keyed = [replace(part, key=next(keys) if len(keyed) > 1 else number) for part in keyed]
        for part in keyed:
            phases = tuple(one for one in keyed if part.phase and one.phase and _are_one_stack(one, part))
            yield replace(part, phases=phases)


def _are_one_stack(one: Series, other: Series) -> bool:
    parallel = math.dist(one.slices[0].cosines, other.slices[0].cosines) < _SAME_COSINE
    return parallel and one.acquisition == other.acquisition
