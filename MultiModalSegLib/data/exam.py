"""One case's scans, read and brought into one axis order."""

import datetime
import operator
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.messages import InputError, Note


@dataclass(frozen=True, eq=False)
class Phases:
    """The times at which a scan was taken. Their voxels stay on disk until they are read."""

    count: int
    read: Callable[[], Generator[Volume, None, None]]  # gives each in order of time, as it is stored

    def __len__(self) -> int:
        return self.count

    def one(self, index: int) -> Volume:
        with closing(self.read()) as each:
            return next(islice(each, index, None))


@dataclass(frozen=True, eq=False)
class Exam:
    scans: dict[str, Volume]  # upright, in the task's order of inputs; on one grid once aligned
    grid: Grid  # that of the first scan as it was stored, where the result belongs
    sources: dict[str, str]  # what to call each scan in a message
    mask: Volume | None = None  # the user's own, of the organ; once aligned, the one that was applied
    trusted: bool = False  # the user is sure of the scans, so no check may refuse them for their content
    notes: tuple[Note, ...] = ()  # what was done to the scans
    # For each scan that registration moved: the 4x4 matrix from the first scan's LPS mm to its own.
    transforms: dict[str, np.ndarray] = field(default_factory=dict)
    date: datetime.date | None = field(default=None, repr=False)  # from DICOM; it goes into no output
    phases: Phases | None = None  # None for a scan that was taken once; else `scans` holds one of them

    @property
    def first(self) -> Volume:
        return next(iter(self.scans.values()))

    @property
    def on_one_grid(self) -> bool:
        return all(scan.grid.matches(self.first.grid) for scan in self.scans.values())

    def refuse(self, cause: str, remedy: str = "", *, code: str = "content", name: str = "") -> None:
        """Refuse scan `name`, or the first, for its content. A trusted exam is never refused."""
        if not self.trusted:
            subject = self.sources.get(name or next(iter(self.scans)), "")
            remedy = f"{remedy} If you are sure, skip the checks.".strip()
            raise InputError(cause, remedy, code=code, subject=subject, option="force")


def background_value(voxels_zyx: np.ndarray) -> float:
    """What surrounds a stripped or padded scan: usually 0, but not after a z-score."""
    corners = voxels_zyx[np.ix_(*[(0, -1)] * 3)]
    values, counts = np.unique(corners, return_counts=True)
    return float(values[counts.argmax()]) if counts.max() >= 5 else 0.0


def foreground(voxels_zyx: np.ndarray) -> np.ndarray:
    return voxels_zyx != voxels_zyx.dtype.type(background_value(voxels_zyx))


def exam_foreground(exam: Exam) -> np.ndarray:
    return reduce(operator.ior, (foreground(scan.voxels_zyx) for scan in exam.scans.values()))
