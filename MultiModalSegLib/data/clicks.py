"""A user's click on labels that are wrong. It loads before anything is installed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from MultiModalSegLib.messages import InputError, require

Place = tuple[float, float, float]


@dataclass(frozen=True)
class Click:
    """`structure`, which may be a region, is missing at a place, or wrong there."""

    action: Literal["add", "remove"]
    structure: str
    places_lps_mm: tuple[Place, ...]  # one for a click; several are the corners of a scribble

    def __post_init__(self) -> None:
        require(self.action in ("add", "remove"), f"A click must add or remove, not {self.action!r}.")
        require(
            self.places_lps_mm
            and all(len(place) == 3 and all(map(math.isfinite, place)) for place in self.places_lps_mm),
            f"The place of a click on {self.structure} must be three numbers: x, y and z in LPS mm.",
        )

    @property
    def adds(self) -> bool:
        return self.action == "add"

    @staticmethod
    def of(given: "Click | Sequence[object]") -> "Click":
        """From (action, structure, place), with further places for a scribble."""
        if isinstance(given, Click):
            return given
        try:
            action, structure, *places = given
            numbers = tuple(tuple(map(float, place)) for place in places)  # type: ignore[call-overload]
        except (TypeError, ValueError) as error:
            cause = f"A click is an action, a structure and a place of three numbers, not {given!r}."
            raise InputError(cause) from error
        return Click(str(action).lower(), str(structure), numbers)  # type: ignore[arg-type]


@dataclass(frozen=True)
class OpenedCorrection:
    """What a panel must know to send its clicks one at a time."""

    meanings: dict[str, str]  # by segment's ID, the structure or region that it marks
    undivided: bool  # the labels hold the task's undivided region as one structure
    view_mm: float  # how much of the labels around a click the model needs
