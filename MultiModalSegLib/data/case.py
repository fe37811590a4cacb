"""Where one case's scans and labels lie."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import Note

Source = Series | Path
Order = tuple[str | None, ...]  # the input in each channel; None for one that the task does not take


@dataclass(frozen=True)
class Case:
    name: str
    scans: dict[str, Path]  # by input name; inputs share a 4D file, and a DICOM series has its folder
    labels: Path | None = None
    masks: dict[str, Path] = field(default_factory=dict)  # the part of each scan to keep
    problem: tuple[Note, ...] = ()  # why the files cannot be used as they are; a cohort goes on past it
    mask: Path | None = None  # the user's own, on the first scan
    trusted: bool = False  # see Exam
    order: Order = ()  # of the volumes in a 4D file; empty where nothing states it
    series: dict[str, Series] = field(default_factory=dict)  # for the scans that are DICOM
    notes: tuple[Note, ...] = ()  # the choices made in finding the scans
    patient: str = ""  # where a table says whose the case is
    unused: tuple[Path, ...] = ()  # the files that `notes` or `problem` account for
    # Where names and tags leave a doubt, `scans` is a guess until `settle_case` has called this.
    settle: "Callable[[], Case] | None" = field(default=None, compare=False, repr=False)

    def files_of(self, name: str) -> list[Path]:
        return self.series[name].files if name in self.series else [self.scans[name]]

    def source_of(self, name: str) -> Series | Path:
        return self.series.get(name) or self.scans[name]

    def grid_source(self, task: Task) -> Series | Path | None:
        """The scan on whose grid the result lies."""
        return next((self.source_of(name) for name in task.input_names if name in self.scans), None)

    @property
    def files(self) -> list[Path]:
        scans = [path for name in self.scans for path in self.files_of(name)]
        return [*scans, *self.masks.values(), *filter(None, (self.labels, self.mask))]


@dataclass(frozen=True)
class Hints:
    """What the user says about scans whose names and tags do not settle them."""

    modality: str | None = None  # the input for a case's single scan
    order: tuple[str, ...] = ()  # the input in each volume of a 4D file, or in _0000, _0001 and so on
    series: Mapping[str, str] = field(default_factory=dict)  # by input: a series' number or description
    own_columns: tuple[str, ...] = ()  # of a table: the caller reads them, so they are not named as unused
