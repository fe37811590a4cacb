"""What the headers say about a stack of DICOM slices."""

import datetime
import os
from dataclasses import dataclass, field
from pathlib import Path

FEWEST_SLICES = 4  # of anything that counts as a volume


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
class Slice:
    path: Path
    frame: int  # its index in a multi-frame file
    sop_class: str
    uid: str
    series_uid: str  # as the file has it; an even stack can span several
    position_lps_mm: tuple[float, ...]
    cosines: tuple[float, ...]  # along a row, then down a column
    spacing_yx_mm: tuple[float, ...]
    slope: float
    intercept: float
    phase: tuple[float, ...]  # the tags that can tell one pass over the anatomy from the next


@dataclass(frozen=True)
class Series:
    acquisition: Acquisition
    slices: tuple[Slice, ...]
    key: str = ""  # what the user calls it: its number, and a letter if that holds several volumes
    phase: str = ""
    phases: tuple["Series", ...] = field(default=(), compare=False, repr=False)  # with itself, by time

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(one.path for one in self.slices))

    @property
    def place(self) -> Path:
        """Its only file, or the folder of its files."""
        files = self.files
        return type(files[0])(os.path.commonpath(files))

    @property
    def title(self) -> str:
        name = f' "{self.acquisition.description}"' if self.acquisition.description else ""
        facts = (self.acquisition.modality, f"{len(self.slices)} slices", self.phase)
        return f"series {self.key}{name} ({', '.join(filter(None, facts))})"

    def __str__(self) -> str:
        return f"{self.title} in {self.place}"
