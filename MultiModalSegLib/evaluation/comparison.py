"""What a comparison finds."""

from dataclasses import dataclass
from pathlib import Path

from MultiModalSegLib.evaluation.metrics import Metric, Row
from MultiModalSegLib.labels.labelling import Interpretation
from MultiModalSegLib.messages import Failure, Note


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
    seconds: float | None = None
    device: str | None = None
    resumed: bool = False
    trained_on: bool | None = None  # None where that cannot be known
    notes: tuple[Note, ...] = ()
    error_map: Path | None = None


@dataclass(frozen=True)
class ComparedCase:
    case: str
    reference: Path | None
    structures: tuple[str, ...]  # all that a segment can be matched to
    entries: tuple[Entry, ...]
    readings: tuple[Interpretation, ...]
    disagreement_map: Path | None = None


@dataclass(frozen=True)
class Comparison:
    contenders: tuple[Entrant, ...]
    metrics: tuple[Metric, ...]
    cases: tuple[ComparedCase, ...]
    rows: list[Row]
    summary: list[Row]
    tests: list[Row]
    agreement: list[Row]
    agreement_summary: list[Row]
    failures: tuple[Failure, ...]
    files: dict[str, Path]
