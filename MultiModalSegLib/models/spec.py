"""The content of model.json: all that is needed to run a model and to judge it."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Task
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.nnunet_pipeline import NNUNET, NnunetPipeline

FORMAT_VERSION = 3
CLICKS = "clicks"  # the network of a model that corrects labels, and cannot segment
RESEARCH_ONLY = "For research use only. Not a medical device."
NYUL_PERCENTILES = (1, *range(10, 100, 10), 99)


@dataclass(frozen=True)
class NetworkSpec:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Normalisation:
    """How one input's intensities are scaled; inference/normalisation.py defines the methods."""

    method: Literal["zscore", "zscore_all", "window", "percentiles", "nyul"] = "zscore"
    limits: tuple[float, float] | None = None  # intensities for "window", percentiles for "percentiles"
    scale_to: tuple[float, float] = (0.0, 1.0)
    landmarks: tuple[float, ...] = ()  # for "nyul": the standard scale, which training fits
    correct_bias: bool = False  # first take out the coil's smooth gain; for scans with a plain background

    def __post_init__(self) -> None:
        require(
            len(self.landmarks) in (0, len(NYUL_PERCENTILES)) and sorted(self.landmarks) == [*self.landmarks],
            f"landmarks must list {len(NYUL_PERCENTILES)} rising values.",
        )
        if self.method in ("window", "percentiles"):
            require(
                self.limits and self.limits[0] < self.limits[1], f"{self.method} needs two rising limits."
            )


@dataclass(frozen=True)
class Preprocessing:
    spacing_mm: tuple[float, float, float] | None = None  # z, y, x; None keeps the scan's own
    crop_to_foreground: bool = False
    skull_stripped: bool = False  # the model has seen only brains, so heads are stripped and registered
    registered: bool = False  # the scans are registered rigidly to the first, not placed by their headers
    normalisation: dict[str, Normalisation] = field(default_factory=dict)  # by input, or "all"
    # In place of spacing_mm, for stacks: the thick axis comes first, and slices are never mixed.
    in_plane_mm: float | None = None

    def __post_init__(self) -> None:
        require(not self.spacing_mm or min(self.spacing_mm) > 0, "spacing_mm must be above 0.")
        require(self.in_plane_mm is None or self.in_plane_mm > 0, "in_plane_mm must be above 0.")
        require(not (self.spacing_mm and self.in_plane_mm), "spacing_mm and in_plane_mm exclude each other.")

    def normalisation_of(self, input_name: str) -> Normalisation:
        return self.normalisation.get(input_name) or self.normalisation.get("all") or Normalisation()


@dataclass(frozen=True)
class Outputs:
    """The network's channels: classes under a softmax, or nested regions, widest first, under a sigmoid."""

    activation: Literal["softmax", "sigmoid"] = "softmax"
    channels: tuple[str, ...] = ()  # empty for the background followed by the task's structures

    def names(self, task: Task) -> tuple[str, ...]:
        return self.channels or (BACKGROUND, *task.structure_names)

    def left_out(self, task: Task) -> tuple[str, ...]:
        """The task's structures that have no softmax channel, and so count as background."""
        if self.activation != "softmax":
            return ()
        return tuple(name for name in task.structure_names if name not in self.names(task))

    def check(self, task: Task) -> None:
        if self.activation == "softmax":
            require(
                {BACKGROUND} < set(self.names(task)) - {HEALTHY} <= {BACKGROUND, *task.structure_names},
                "softmax channels must be the background and some or all of the task's structures.",
            )
        else:
            require(
                self.channels and set(self.channels) <= set(task.scored_names),
                f"sigmoid channels must be among {', '.join(task.scored_names)}.",
            )


@dataclass(frozen=True)
class Postprocessing:
    one_piece_each: bool = False  # the structures form one organ, and each is a single piece
    largest_piece: tuple[str, ...] = ()  # softmax structures of which only the largest piece is kept
    smallest_ml: float = 0.0  # separate findings under this volume are dropped
    least_confidence: float = 0.0  # and those in which no voxel is this probable
    logit_offsets: dict[str, float] = field(default_factory=dict)  # by channel, against a known bias
    specks_ml: dict[str, float] = field(default_factory=dict)  # by sigmoid channel: smaller pieces go

    def check(self, task: Task, outputs: Outputs) -> None:
        names = set(outputs.names(task))
        require(set(self.logit_offsets) <= names, "logit_offsets names a channel that the outputs lack.")
        separate = set(task.structure_names) if outputs.activation == "softmax" else set()
        require(
            set(self.largest_piece) <= separate, "largest_piece names something other than a softmax class."
        )
        require(
            set(self.specks_ml) <= (names if outputs.activation == "sigmoid" else set()),
            "specks_ml names something other than a sigmoid channel.",
        )


@dataclass(frozen=True)
class Window:
    """For a network whose answer depends on how much it sees at once, as with group norm."""

    size_zyx: tuple[int, int, int]
    overlap: float = 0.25
    blending: Literal["constant", "gaussian"] = "constant"
    exact: bool = False  # a CPU computes in 32 bits even if it has 16, as the model's own program does

    def __post_init__(self) -> None:
        require(
            min(self.size_zyx) > 0 and 0 <= self.overlap < 1, "a window needs a size, and overlap below 1."
        )


@dataclass(frozen=True)
class MonaiSteps:
    """How a MONAI program takes a scan to its network; inference/monai_steps.py follows it."""

    channels: tuple[str, ...]  # the output that each of the network's channels counts towards
    orientation: Literal["lps", "ras"]  # of the arrays that it was trained on
    crop_margin: int | None = None  # voxels kept around the positive ones; None keeps the whole scan
    spacing_slack: float = 0.0  # an axis within this share of the model's spacing is not resampled
    precision: Literal["float32", "float64"] = "float64"  # of the resampling
    scale_to: tuple[float, float] | None = None  # the lowest and highest value, after the z-score
    padding: Literal["constant", "replicate"] = "constant"  # of a scan that is smaller than a window


@dataclass(frozen=True)
class DataCredit:
    name: str
    terms: str
    credit: str


@dataclass(frozen=True)
class Score:
    cases_from: str  # such as "Held-out MR"
    structure: str
    dice: float
    cases: int
    hd95_mm: float | None = None  # the mean over the cases where it is defined
    hd95_undefined: int = 0  # cases in which only the result, or only the reference, has the structure
    parent_dice: float | None = None  # of the model that was fine-tuned, on the same cases


@dataclass(frozen=True)
class Card:
    summary: str = ""
    not_validated_on: str = "Any scans unlike those that it was trained on."
    terms: str = RESEARCH_ONLY
    data: tuple[DataCredit, ...] = ()
    training: str = ""
    scores: tuple[Score, ...] = ()


class Design(Protocol):
    """What a model and the recipe for it have in common."""

    @property
    def task(self) -> Task: ...
    @property
    def network(self) -> NetworkSpec: ...
    @property
    def preprocessing(self) -> Preprocessing: ...


@dataclass(frozen=True)
class ModelSpec:
    format_version: int
    task: Task
    network: NetworkSpec
    members: tuple[str, ...]  # one weights file for each member of the ensemble
    preprocessing: Preprocessing = Preprocessing()
    outputs: Outputs = Outputs()
    postprocessing: Postprocessing = Postprocessing()
    trained_inputs: tuple[str, ...] = ()  # empty for all of the task's
    inputs_optional: bool = False  # any subset of a paired task's inputs will do
    card: Card = Card()
    training_fingerprints: tuple[str, ...] = ()  # see Volume.fingerprint
    window: Window | None = None  # None for as much of the scan as memory allows
    nnunet: NnunetPipeline | None = None  # takes the place of `preprocessing` and `window`
    checksums: dict[str, str] = field(default_factory=dict)  # by member, its SHA-256; none before format 3
    training_patch: tuple[int, int, int] | None = None  # z, y, x; fine-tuning keeps it
    mirror_axes: tuple[Literal["z", "y", "x"], ...] = ()  # along which it was trained on mirror images too
    monai: MonaiSteps | None = None  # takes the place of our own cropping, scaling and resampling

    @property
    def has_own_steps(self) -> bool:
        """Whether it runs by another program's steps, which our training cannot follow."""
        return bool(self.nnunet or self.monai)

    def __post_init__(self) -> None:
        self.outputs.check(self.task)
        require(self.members, "members is empty.")
        self.postprocessing.check(self.task, self.outputs)
        require(
            (self.network.name == NNUNET) == bool(self.nnunet), "nnunet goes with the network of that name."
        )
        if self.nnunet:
            inputs = {channel.input for channel in self.nnunet.channels}
            require(
                inputs == set(self.trained_inputs) and not self.inputs_optional,
                "an nnU-Net model needs each of its channels, and must list them in trained_inputs.",
            )
        require(
            not self.monai or (self.window and self.preprocessing.spacing_mm),
            "monai needs a window and a spacing.",
        )
        require(
            not self.monai or set(self.monai.channels) == set(self.outputs.names(self.task)),
            "monai.channels must name each of the outputs, and nothing else.",
        )
        for member in self.members:
            plain = member.endswith(".safetensors") and not {"/", "\\", ":"} & set(member)
            require(plain, f"member {member!r} must be a .safetensors file in the model's own folder.")

    @property
    def corrects(self) -> bool:
        """Whether it is a click model, which corrects labels and cannot segment."""
        return self.network.name == CLICKS
