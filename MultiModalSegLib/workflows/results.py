"""What `segment`, `measure` and `export` return."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.pieces import LeftOut
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.labels.labelling import Match
from MultiModalSegLib.measures.body import Body
from MultiModalSegLib.measures.function import Function, with_function
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.measures.sheet import sheet_rows
from MultiModalSegLib.measures.volumes import StructureVolume
from MultiModalSegLib.messages import Failure, InputError, Note, to_look_at
from MultiModalSegLib.spatial.movement import Movement


@dataclass(frozen=True)
class SegmentedCase:
    case: str
    output: Path | None
    inputs: dict[str, str]  # by input name, the file, volume or DICOM series that served as it
    grid_input: str  # the input on whose grid the result lies
    models: tuple[str, ...]
    device: str
    seconds: float
    volumes: tuple[StructureVolume, ...]
    centre_lps_mm: tuple[float, ...] | None
    notes: tuple[Note, ...]
    labels: Volume | None  # kept for a single case; a cohort's would fill the memory
    left_out: tuple[LeftOut, ...] = ()  # the findings that `notes` warn of, so that they can be put back
    measures: tuple[Measure, ...] = ()  # as `measure` gives them
    midline: Midline | None = None  # with `body`, what `measure_labels` needs to measure an edit
    body: Body | None = None
    moved: dict[str, Movement] = field(default_factory=dict)  # by input, the scans that registration moved
    # For a scan with phases. `labels`, `volumes` and `measures` are then those of `function.phase`.
    phases: LabelPhases | None = None  # kept as `labels` is
    function: Function | None = None

    @property
    def all_measures(self) -> tuple[Measure, ...]:
        return with_function(self.measures, self.function, self.body)


@dataclass(frozen=True)
class SegmentResult:
    cases: tuple[SegmentedCase, ...]
    failures: tuple[Failure, ...]  # of a cohort, which goes on past a bad case; a single case raises
    spreadsheet: Path | None = None  # of a cohort
    contact_sheet: Path | None = None

    @property
    def to_look_at(self) -> dict[str, list[Note]]:
        """By case, the errors of those that failed and the warnings of the others."""
        return to_look_at({case.case: case.notes for case in self.cases}, self.failures)

    def without_labels(self) -> "SegmentResult":
        return replace(self, cases=tuple(replace(case, labels=None, phases=None) for case in self.cases))

    @property
    def labels(self) -> np.ndarray:
        """A single case's label map, indexed z, y, x as SimpleITK indexes its input, after any phase."""
        if len(self.cases) != 1 or self.cases[0].labels is None:
            raise InputError(
                "A cohort's label maps are not kept in memory.", "Read them from the output folder."
            )
        phases = self.cases[0].phases
        return phases.unpacked_tzyx() if phases else self.cases[0].labels.voxels_zyx


@dataclass(frozen=True)
class MeasuredCase:
    case: str
    file: Path
    task: str
    convention: str  # how the file's labels were understood
    measures: tuple[Measure, ...]
    midline: Midline | None
    body: Body | None
    notes: tuple[Note, ...]
    matches: tuple[Match, ...]  # the structure that each segment was taken for
    provenance: Provenance
    function: Function | None = None  # for labels with phases; `measures` are then those of `function.phase`

    @property
    def all_measures(self) -> tuple[Measure, ...]:
        return with_function(self.measures, self.function, self.body)


@dataclass(frozen=True)
class MeasureResult:
    cases: tuple[MeasuredCase, ...]
    failures: tuple[Failure, ...]  # of a cohort, which goes on past a bad case; a single case raises

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each structure and each lesion of each case."""
        return [measure.as_row(case.case) for case in self.cases for measure in case.all_measures]

    @property
    def sheet(self) -> list[dict[str, Any]]:
        """The rows with the same keys in each, and with the warnings and failures."""
        return sheet_rows({case.case: (case.all_measures, case.notes) for case in self.cases}, self.failures)

    @property
    def to_look_at(self) -> dict[str, list[Note]]:
        """By case, the errors of those that failed and the warnings of the others."""
        return to_look_at({case.case: case.notes for case in self.cases}, self.failures)


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    provenance: Provenance  # of the labels, as the files state it
    notes: tuple[Note, ...]
