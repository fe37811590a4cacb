"""What `segment`, `measure` and `export` return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    import SimpleITK as sitk

    from MultiModalSegLib.reports.page import Pictures


@dataclass(frozen=True)
class Kept:
    """What a single case keeps in memory for a Python caller, beside its labels."""

    image: "Callable[[], sitk.Image]"
    probabilities: Mapping[str, np.ndarray] | None
    pictures: "Pictures"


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
    kept: Kept | None = field(default=None, repr=False, compare=False)

    @property
    def all_measures(self) -> tuple[Measure, ...]:
        return with_function(self.measures, self.function, self.body)

    @property
    def image(self) -> "sitk.Image":
        """The label map as a new SimpleITK image on the input's grid; 4D for a scan with phases."""
        if not self.kept:
            raise _not_kept()
        return self.kept.image()

    @property
    def probabilities(self) -> Mapping[str, np.ndarray]:
        """For each of the model's classes or regions, a float32 array that is indexed as the labels are."""
        if not self.kept or self.kept.probabilities is None:
            raise InputError(
                "Probabilities are kept only for a single case with one phase.",
                "Segment that alone, or have a cohort's written.",
                option="save_probabilities",
            )
        return self.kept.probabilities

    def without_labels(self) -> "SegmentedCase":
        return replace(self, labels=None, phases=None, kept=None)

    def _repr_html_(self) -> str:
        return SegmentResult((self,), ())._repr_html_()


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
        return replace(self, cases=tuple(case.without_labels() for case in self.cases))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """As `measure` gives them: one for each structure and each lesion of each case."""
        return [measure.as_row(case.case) for case in self.cases for measure in case.all_measures]

    @property
    def image(self) -> "sitk.Image":
        """A single case's label map as a SimpleITK image, on its input's grid."""
        return self._first().image

    @property
    def probabilities(self) -> Mapping[str, np.ndarray]:
        """A single case's probabilities by class or region, each indexed as `labels` is."""
        return self._first().probabilities

    def _first(self) -> SegmentedCase:
        if not self.cases:
            raise _not_kept()
        return self.cases[0]

    def _repr_html_(self) -> str:
        from MultiModalSegLib.reports.notebook import result_html

        pictures = next((case.kept.pictures for case in self.cases if case.kept), None)
        return result_html({case.case: case.volumes for case in self.cases}, self.to_look_at, pictures)

    @property
    def labels(self) -> np.ndarray:
        """A single case's label map, indexed z, y, x as SimpleITK indexes its input, after any phase."""
        if len(self.cases) != 1 or self.cases[0].labels is None:
            raise _not_kept()
        phases = self.cases[0].phases
        return phases.unpacked_tzyx() if phases else self.cases[0].labels.voxels_zyx


def _not_kept() -> InputError:
    return InputError("A cohort's label maps are not kept in memory.", "Read them from the output folder.")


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
