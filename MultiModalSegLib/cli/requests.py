"""What the panels and the headless script ask of the worker. It loads before anything is installed.

A request's fields are arguments of the public call that answers it. `result` names the type of the answer,
which is imported only when one arrives, so as not to slow Slicer's start.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import Note

MEASURES_ONLY = "--measures-only"  # starts a worker that loads no torch, and so may stay when idle


class Request:
    result: ClassVar[str]


@dataclass(frozen=True)
class SegmentRequest(Request):
    result = "MultiModalSegLib.workflows.results:SegmentResult"
    inputs: dict[str, Path]
    output: Path
    model: tuple[Path, ...] = ()
    device: str = "auto"
    mask: Path | None = None
    save_mask: Path | None = None
    save_uncertainty: Path | None = None
    roi_lps_mm: tuple[float, ...] | None = None
    force: bool = False


@dataclass(frozen=True)
class MeasureRequest(Request):
    result = "MultiModalSegLib.workflows.results:MeasureResult"
    labels: Path
    scan: dict[str, Path] = field(default_factory=dict)
    json: Path | None = None
    csv: Path | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    midline: Midline | None = None
    task: Task | None = None
    convention: str | None = None
    match: dict[str, str] = field(default_factory=dict)
    absent: tuple[str, ...] = ()
    report: Path | None = None
    identifiers: bool = False
    name: str | None = None
    notes: tuple[Note, ...] = ()
    registered: bool = False


@dataclass(frozen=True)
class OpenCorrectionRequest(Request):
    result = "MultiModalSegLib.data.clicks:OpenedCorrection"
    labels: Path
    inputs: dict[str, Path]
    model: Path
    prepared: Path
    convention: str | None = None
    match: dict[str, str] = field(default_factory=dict)
    absent: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClickRequest(Request):
    result = "builtins:int"
    surroundings: Path
    model: Path
    prepared: Path
    undivided: bool
    click: Click
    earlier: tuple[Click, ...]


@dataclass(frozen=True)
class ExportRequest(Request):
    result = "MultiModalSegLib.workflows.results:Exported"
    labels: Path
    output: Path
    format: str
    scan: Path | None = None
    phase: int | None = None
    structures: tuple[str, ...] = ()
    name: str | None = None
    task: Task | None = None
    convention: str | None = None
    match: dict[str, str] = field(default_factory=dict)
    absent: tuple[str, ...] = ()


@dataclass(frozen=True)
class FollowRequest(Request):
    result = "MultiModalSegLib.workflows.follow_results:FollowResult"
    exams: tuple[dict[str, Path], ...]
    output: Path
    dates: tuple[str | None, ...] = ()
    labels: tuple[Path | None, ...] = ()
    names: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    convention: str | None = None
    match: dict[str, str] = field(default_factory=dict)
    absent: tuple[str, ...] = ()
    model: tuple[Path, ...] = ()
    device: str = "auto"
    file_format: str = "nii.gz"
    force: bool = False


@dataclass(frozen=True)
class CompareRequest(Request):
    """Without a `cohort` folder, it is about the one case in `scans`, and writes no report."""

    result = "MultiModalSegLib.evaluation.comparison:Comparison"
    output: Path
    models: tuple[Path, ...]
    cohort: Path | None = None
    scans: dict[str, Path] = field(default_factory=dict)
    segmentations: dict[str, Path] = field(default_factory=dict)
    reference: Path | None = None
    ensemble: bool = False
    members: bool = False
    baseline: str | None = None
    test_members: bool = False
    convention: str | None = None
    match: dict[str, str] = field(default_factory=dict)
    absent: tuple[str, ...] = ()
    cases: str | None = None
    modality: str | None = None
    device: str = "auto"


@dataclass(frozen=True)
class CheckRequest(Request):
    """Check a data set, and describe the plan for training on it."""

    result = "builtins:str"
    datasets: Path
    output: Path | None = None
    recipe: str | None = None
    start_from: str | None = None
    minutes: float | None = None
    folds: int | None = None
    validation: str | None = None
    convention: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    device: str = "auto"


@dataclass(frozen=True)
class AddCaseRequest(Request):
    result = "pathlib:Path"
    dataset: Path
    name: str
    scans: dict[str, Path]
    labels: Path
    convention: str | None = None


@dataclass(frozen=True)
class DownloadTermsRequest(Request):
    result = "builtins:str"
    name: str


@dataclass(frozen=True)
class AddModelRequest(Request):
    result = "builtins:str"  # the model's name
    source: str
    agree: bool = False
    file: Path | None = None


@dataclass(frozen=True)
class RemoveModelRequest(Request):
    result = "pathlib:Path"
    name: str


@dataclass(frozen=True)
class CommandRequest(Request):
    """A command line, as the user typed it in `folder`."""

    result = "MultiModalSegLib.cli.text:CommandResult"
    arguments: tuple[str, ...]
    folder: Path = Path()


REQUESTS = {kind.__name__: kind for kind in Request.__subclasses__()}
