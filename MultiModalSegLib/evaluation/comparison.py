"""What a comparison finds. `model` holds a contender's name throughout, and what is undefined is None."""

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
    seconds: float | None = None  # without reading and loading; if `resumed`, the earlier run's
    device: str | None = None
    resumed: bool = False
    trained_on: bool | None = None  # None where that cannot be known
    notes: tuple[Note, ...] = ()
    error_map: Path | None = None  # written for a single case with a reference


@dataclass(frozen=True)
class ComparedCase:
    case: str
    reference: Path | None
    structures: tuple[str, ...]  # all that a segment can be matched to
    entries: tuple[Entry, ...]
    readings: tuple[Interpretation, ...]
    disagreement_map: Path | None = None  # written for a single case without a reference


@dataclass(frozen=True)
class Comparison:
    contenders: tuple[Entrant, ...]
    metrics: tuple[Metric, ...]
    cases: tuple[ComparedCase, ...]
    # case, model, structure, each metric, worst_lps_mm, trained_on, seconds, convention, and `best`, which
    # lists the metrics in which the row leads. A contender that failed has rows of None.
    rows: list[Row]
    summary: list[Row]  # model, structure, cases, and each metric's _mean, _sd, _median and _undefined
    tests: list[Row]  # metric, structure, model, other, cases, left_out, median_difference, p, p_holm
    agreement: list[Row]  # like `rows`, for cases without a reference, with `other` in its place
    agreement_summary: list[Row]
    failures: tuple[Failure, ...]
    files: dict[str, Path]  # by name, such as "scores.csv"
