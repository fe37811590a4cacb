"""What made a segmentation, and whether a person has changed it since."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from MultiModalSegLib import __version__

# "corrected" is by clicks, "edited" by any other means, and "manual" is drawn without a model.
State = Literal["automatic", "corrected", "edited", "manual", "unknown"]
_STATES: dict[State, str] = {
    "automatic": "Not edited",
    "corrected": "Corrected by clicks",
    "edited": "Edited",
    "manual": "Drawn by a person",
    "unknown": "Not known whether edited",
}
_OURS = re.compile(r"MultiModalSeg(?: (\d\S*))?(?: \((.*)\))?")


def algorithm_name(models: Iterable[str]) -> str:
    return f"MultiModalSeg {__version__} ({' + '.join(sorted(models))})"


@dataclass(frozen=True)
class Provenance:
    algorithm: str = ""  # such as "MultiModalSeg 0.4.0 (brain)"; empty if the file does not say
    state: State = "unknown"

    @property
    def is_ours(self) -> bool:
        return bool(_OURS.fullmatch(self.algorithm))

    @property
    def version(self) -> str:
        found = _OURS.fullmatch(self.algorithm)
        return (found and found[1]) or ""

    @property
    def models(self) -> tuple[str, ...]:
        found = _OURS.fullmatch(self.algorithm)
        return tuple(found[2].split(" + ")) if found and found[2] else ()

    @property
    def edited(self) -> bool | None:
        """Whether a person had a hand in the labels; None if that cannot be told."""
        return None if self.state == "unknown" else self.state != "automatic"

    @property
    def state_text(self) -> str:
        return _STATES[self.state]

    def __str__(self) -> str:
        return f"{self.algorithm or 'Maker not recorded'}; {self.state_text.lower()}"
