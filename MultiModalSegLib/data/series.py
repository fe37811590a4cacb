"""What the headers say about a stack of DICOM slices."""

import datetime
import os
from dataclasses import dataclass, field
from pathlib import Path

from MultiModalSegLib.messages import require

FEWEST_SLICES = 4  # of anything that counts as a volume


def require_stack_over_time(source: object, slices: int) -> None:
    require(
        slices >= FEWEST_SLICES,
        f"{source} has only {slices} slice(s) in each phase, which give no volumes.",
        "Give the whole stack. For a heart that is the short-axis cine, and not its long-axis views.",
        code="single-view",
    )


@dataclass(frozen=True)
class Acquisition:
    """What the slices of one volume have in common."""

    patient: str = field(repr=False)
    study: str
    series_uid: str
    number: str
    modality: str
    description: str
    body_part: str
    image_type: tuple[str, ...]
    technique: tuple[str, ...]  # Scanning Sequence, or a multi-frame file's Acquisition Contrast
    echo_ms: float
    # These can change along one volume, as when the scanner is gated by the heartbeat.
    repetition_ms: float = field(compare=False)
    inversion_ms: float = field(compare=False)
    with_contrast: bool = field(compare=False)
    date: datetime.date | None = field(compare=False, repr=False)
    shape_yx: tuple[int, int]


@dataclass(frozen=True)
class Timing:
    """The tags that can tell one pass over the anatomy from the next; 0 where one is missing."""

    percent: float  # of the heartbeat
    position: float  # in a list of time points
    trigger_ms: float
    percent_in_words: float  # as the image's comment or the series' description gives it
    acquisition: float
    instance: float = field(compare=False)  # a second export may number the images anew


@dataclass(frozen=True)
class Slice:
    path: Path
    frame: int  # its index in a multi-frame file
    frames: int  # how many that file holds
    sop_class: str
    uid: str
    series_uid: str  # as the file has it; an even stack can span several
    position_lps_mm: tuple[float, ...]
    cosines: tuple[float, ...]  # along a row, then down a column
    spacing_yx_mm: tuple[float, ...]
    slope: float
    intercept: float
    timing: Timing

    @property
    def place(self) -> tuple[float, ...]:
        """Its position, rounded so that the phases of one slice share it."""
        return tuple(round(mm, 2) for mm in self.position_lps_mm)


@dataclass(frozen=True)
class Series:
    """One volume, or a stack over time: that has `phases`, and the slices of the first of them."""

    acquisition: Acquisition
    slices: tuple[Slice, ...]
    key: str = ""  # what the user calls it: its number, and a letter if that holds several volumes
    phase: str = ""  # for one of several phases, what its tags call it
    turn: tuple[int, int] = (1, 1)  # and which of how many it is
    phases: tuple["Series", ...] = field(default=(), compare=False, repr=False)  # in order of time

    @property
    def volumes(self) -> tuple["Series", ...]:
        return self.phases or (self,)

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(one.path for volume in self.volumes for one in volume.slices))

    @property
    def place(self) -> Path:
        """Its only file, or the folder of its files."""
        files = self.files
        return type(files[0])(os.path.commonpath(files))

    @property
    def title(self) -> str:
        name = f' "{self.acquisition.description}"' if self.acquisition.description else ""
        slices = f"{len(self.slices)} slices" if len(self.slices) > 1 else "1 slice"
        facts = (
            self.acquisition.modality,
            slices,
            f"{len(self.phases)} phases" if self.phases else self.phase,
        )
        return f"series {self.key}{name} ({', '.join(filter(None, facts))})"

    def __str__(self) -> str:
        return f"{self.title} in {self.place}"
