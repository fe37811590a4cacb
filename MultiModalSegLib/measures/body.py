"""The body surface area that a heart's measures are indexed to."""

import math
from dataclasses import dataclass

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.messages import require

_HEIGHTS_CM = (20, 275)
_WEIGHTS_KG = (0.3, 450)
_MASS_INDICES = (5, 120)  # in kg/m²; beyond these, one of the figures is in another unit or is a filler


@dataclass(frozen=True)
class Body:
    height_cm: float
    weight_kg: float

    @property
    def surface_m2(self) -> float:
        """By Mosteller's formula."""
        return math.sqrt(self.height_cm * self.weight_kg / 3600)

    @property
    def is_possible(self) -> bool:
        return (
            _HEIGHTS_CM[0] <= self.height_cm <= _HEIGHTS_CM[1]
            and _WEIGHTS_KG[0] <= self.weight_kg <= _WEIGHTS_KG[1]
            and _MASS_INDICES[0] <= self.weight_kg / (self.height_cm / 100) ** 2 <= _MASS_INDICES[1]
        )

    def __str__(self) -> str:
        return f"{self.surface_m2:.2f} m² ({self.height_cm:g} cm, {self.weight_kg:g} kg)"


def body_of(scan: object, height_cm: float | None = None, weight_kg: float | None = None) -> Body | None:
    """What the user gives comes before the tags of a DICOM `scan`. Impossible tags are passed over."""
    is_given = height_cm is not None or weight_kg is not None
    if isinstance(scan, Series) and None in (height_cm, weight_kg):
        from MultiModalSegLib.io.dicom.patient import patient_of

        patient = patient_of(scan)
        height_cm = patient.height_cm if height_cm is None else height_cm
        weight_kg = patient.weight_kg if weight_kg is None else weight_kg
    if height_cm is None or weight_kg is None:
        option, example = ("height_cm", "172") if height_cm is None else ("weight_kg", "70")
        cause = "The body surface needs both height and weight."
        require(not is_given, cause, "Give the other too.", option=option, example=example)
        return None
    body = Body(height_cm, weight_kg)
    cause = f"Nobody is {height_cm:g} cm tall and weighs {weight_kg:g} kg."
    require(
        body.is_possible or not is_given, cause, "Give the height in centimetres and the weight in kilograms."
    )
    return body if body.is_possible else None
