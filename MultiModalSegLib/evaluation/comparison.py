"""What a comparison finds. `model` holds a contender's name throughout, and what is undefined is None."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from MultiModalSegLib.evaluation.metrics import Metric, Row
from MultiModalSegLib.labels.labelling import Interpretation
from MultiModalSegLib.messages import Failure, Note, to_look_at

EDIT_KEPT = "edit-kept"  # the code of the note on a saved result that someone has changed


@dataclass(frozen=True)
class Entrant:
    name: str
    kind: str  # model, member, ensemble or segmentation
    member_of: str | None = None


@dataclass(frozen=True)
class Entry:
    """One contender's answer to one case."""

    model: str
    file: Path
    seconds: float | None = None  # without reading and loading; if `resumed`, the earlier run's
    device: str | None = None
    resumed: bool = False
    trained_on: bool | None = None  # None where that cannot be known
    notes: tuple[Note, ...] = ()
    at_least: tuple[str, ...] = ()  # the structures whose volumes are only lower bounds
    error_map: Path | None = None  # written for a single case with a reference


@dataclass(frozen=True)
class ComparedCase:
    case: str
    reference: Path | None
    structures: tuple[str, ...]  # all that a segment can be matched to
    entries: tuple[Entry, ...]
    readings: tuple[Interpretation, ...]
    disagreement_map: Path | None = None  # written for a single case without a reference
    inputs: dict[str, str] = field(default_factory=dict)  # by input name, the scan that the models were given

    @property
    def notes(self) -> list[Note]:
        """What all models say, which is about the scans, and then what must be known of single models."""
        ran = [entry for entry in self.entries if entry.device]
        said = [{note.cause for note in entry.notes} for entry in ran]
        by_all = set.intersection(*said) if said else set()
        shared = [note for entry in ran[:1] for note in entry.notes if note.cause in by_all]
        return shared + [
            note.prefixed(f"{entry.model}: ")
            for entry in self.entries
            for note in entry.notes
            if note.cause not in by_all and (note.is_warning or note.code == EDIT_KEPT)
        ]


@dataclass(frozen=True)
class Comparison:
    contenders: tuple[Entrant, ...]
    metrics: tuple[Metric, ...]
    cases: tuple[ComparedCase, ...]
    # case, model, structure, each metric, worst_lps_mm, trained_on, seconds, convention, at_least, warning,
    # and `best`, which lists the metrics in which the row leads. A contender that failed has rows of None.
    rows: list[Row]
    # model, structure, cases, and each metric's _mean, _sd, _median, _undefined, _ci_low and _ci_high
    summary: list[Row]
    # metric, structure, model, other (the baseline), cases, left_out, median_difference, mean_difference,
    # its ci_low and ci_high, p, p_holm
    tests: list[Row]
    agreement: list[Row]  # like `rows`, for cases without a reference, with `other` in its place
    agreement_summary: list[Row]
    failures: tuple[Failure, ...]
    files: dict[str, Path]  # by name, such as "scores.csv"
    baseline: str
    tested: tuple[str, ...]  # the contenders in the tests, the figures and the tables for a paper

    def featured(self, rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if row["model"] in self.tested]

    @property
    def to_look_at(self) -> dict[str, list[Note]]:
        """By case, the errors of what failed and the warnings about the rest."""
        return to_look_at({case.case: case.notes for case in self.cases}, self.failures)
