"""What a DICOM series says about its patient."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass, field

import pydicom

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.io.dicom.headers import reading

_TALLEST_M = 3  # the tag is in metres, but some scanners fill in centimetres


@dataclass(frozen=True)
class Patient:
    name: str = field(repr=False)
    identifier: str = field(repr=False)
    exam_date: datetime.date | None = field(repr=False)
    height_cm: float | None
    weight_kg: float | None

    def is_named_by(self, text: str) -> bool:
        """Whether a case's name holds a word of the patient's name or ID, or the exam's date."""
        words = re.findall(r"[^\W_]{2,}", f"{self.name} {self.identifier}".casefold())
        is_dated = self.exam_date and f"{self.exam_date:%Y%m%d}" in re.sub(r"\D", "", text)
        return bool(is_dated) or any(word in text.casefold() for word in words)


def patient_of(series: Series) -> Patient:
    path = series.files[0]
    with reading(path), path.open("rb") as file:
        tags = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        height = _number(tags, "PatientSize")
        return Patient(
            ", ".join(filter(None, str(tags.get("PatientName") or "").split("=")[0].split("^"))),
            str(tags.get("PatientID") or ""),
            series.acquisition.date,
            100 * height if height and height < _TALLEST_M else height,
            _number(tags, "PatientWeight"),
        )


def _number(tags: pydicom.Dataset, keyword: str) -> float | None:
    with suppress(TypeError, ValueError):  # anonymisers leave all kinds of things here
        return float(tags.get(keyword)) or None
    return None
