"""A recipe names a network and says how to train it."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from MultiModalSegLib.data.declaration import builtin_task, declarations
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.models.spec import CLICKS, Card, NetworkSpec, Outputs, Postprocessing, Preprocessing
from MultiModalSegLib.schema import parse, read_toml
from MultiModalSegLib.storage import PathLike

RECIPES = Path(__file__).with_name("recipes")
FROM_DATA = "auto"  # in place of a task's name

_SHORT_KEYS = {
    "width": "network.arguments.width",
    "sharing": "network.arguments.sharing",
    "spacing": "preprocessing.spacing_mm",
    "patch": "sampling.patch",
    "batch": "sampling.batch",
    "steps": "optimiser.steps",
    "learning_rate": "optimiser.learning_rate",
    "lr": "optimiser.learning_rate",
}
# nnU-Net plans these itself unless told, so they cannot go where they would have a default.
_NNUNET_KEYS = {"patch": "network.arguments.patch", "batch": "network.arguments.batch"}
_PER_AXIS = {"preprocessing.spacing_mm", "sampling.patch", "network.arguments.patch"}


@dataclass(frozen=True)
class Sampling:
    patch: tuple[int, int, int] = (80, 80, 80)  # z, y, x of the network's output
    batch: int = 2
    on_structure: float = 0.7  # the share of patches placed on a structure, each structure as often
    jitter: float = 0.3  # how far off centre that point may lie, as a share of the patch
    skip_background: bool = False  # redraw patches that hold no structure
    rotation_degrees: tuple[float, float, float] = (0, 0, 0)  # at most, about z, y and x
    rotation_probability: float = 0.5  # for each axis
    scale: tuple[float, float] = (1, 1)
    scale_probability: float = 0.5
    bend_voxels: float = 0.0  # at most, the spread of a smooth random displacement across z
    flip_axes: tuple[Literal["z", "y", "x"], ...] = ()
    out_of_place: float = 0.0  # the share of patches joined to other anatomy, which must stay background
    grafts: float = 0.0  # the share of patches into which another case's lesion is set
    negatives: float = 0.05  # the share of patches from scans with none of the structures, if any are given
    undivided: float | None = None  # of the others, the share from cases labelled only as one whole
    whole_negatives: bool = False  # such a case's scans are taken together, and not each on its own

    def __post_init__(self) -> None:
        require(min(*self.patch, self.batch) > 0, "patch and batch must be above 0.")


@dataclass(frozen=True)
class Optimiser:
    name: Literal["muon", "adam", "adamw", "rmsprop"] = "muon"
    steps: int = 2000
    learning_rate: float = 4e-3
    weight_decay: float = 0.0
    schedule: Literal["linear", "constant"] = "linear"
    warm_up: float = 0.03  # the share of the run over which a linear schedule's rate rises
    decay_from: float = 0.4  # and the share after which it falls to 0
    halve_at: tuple[float, ...] = ()  # shares of the run at which the rate halves
    momentum: float = 0.0  # of rmsprop
    l1: float = 0.0  # penalties on the sum of the kernels' absolute values, and of their squares
    l2: float = 0.0
    clip_norm: float | None = None
    freeze_norm_from: float = 1.0  # from this share of the run on, batch norm uses its stored statistics

    def __post_init__(self) -> None:
        require(
            0 < self.warm_up <= self.decay_from < 1, "warm_up and decay_from must rise from 0 to below 1."
        )
        require(self.steps > 0 and self.learning_rate > 0, "steps and learning_rate must be above 0.")
        require(
            min(self.weight_decay, self.momentum, self.l1, self.l2) >= 0,
            "weight_decay, momentum, l1 and l2 cannot be negative.",
        )


@dataclass(frozen=True)
class Split:
    folds: int = 1
    test_share: float = 0.2  # held out for the card's scores, given one fold and no validation list
    tuning_share: float = 0.0  # taken from the training cases to pick the best weights; 0 keeps the last
    checks: int = 20  # how often in the run the tuning cases are scored
    patience: int | None = None  # stop after this many checks without a better score
    choosing_share: float = 0.0  # kept from all folds, to choose the clean-up, or the model or its parent
    check_clean_up: bool = False  # largest_piece and smallest_ml are dropped at the end if they lower Dice

    def __post_init__(self) -> None:
        require(self.folds > 0 and self.checks > 0, "folds and checks must be above 0.")
        shares = self.test_share, self.tuning_share, self.choosing_share
        require(all(0 <= share < 1 for share in shares), "shares must lie from 0 to below 1.")


@dataclass(frozen=True)
class Synthesis:
    """Teach the stream of input `target` with look-alikes painted from the labelled scans of `source`."""

    source: str
    target: str
    share: float  # of the target stream's patches
    brightness: dict[str, tuple[float, float]]  # each structure's range, relative to the brightest tissue


@dataclass(frozen=True)
class Clicks:
    """For a click model: where the mistakes come from that it learns to correct."""

    errors_from: str = ""  # a segmenting model's name or folder; without one, all mistakes are made up
    guesses: int = 3  # how often that model labels each case, each time more hindered

    def __post_init__(self) -> None:
        require(self.guesses > 0, "guesses must be above 0.")


@dataclass(frozen=True)
class Recipe:
    task: Task
    network: NetworkSpec
    preprocessing: Preprocessing = Preprocessing()
    outputs: Outputs = Outputs()
    postprocessing: Postprocessing = Postprocessing()
    sampling: Sampling = Sampling()
    augmentations: dict[str, dict[str, Any]] = field(default_factory=dict)  # applied in this order
    loss: dict[str, float] = field(default_factory=lambda: {"dice": 1.0, "cross_entropy": 1.0})
    optimiser: Optimiser = Optimiser()
    split: Split = Split()
    self_training_at: tuple[float, ...] = ()  # shares of the run at which the network fills in missing labels
    synthesis: Synthesis | None = None
    clicks: Clicks | None = None
    seed: int = 0
    card: Card = Card()

    def __post_init__(self) -> None:
        self.outputs.check(self.task)
        self.postprocessing.check(self.task, self.outputs)
        require(
            (self.network.name == CLICKS) == bool(self.clicks), "clicks goes with the network of that name."
        )
        require(0 <= self.seed < 2**32, f"seed must lie from 0 to {2**32 - 1}.")
        require(min(self.loss.values(), default=0) >= 0, "The weights of loss cannot be negative.")


def recipe_names() -> list[str]:
    return sorted(_recipe_files())


def _recipe_files() -> dict[str, Path]:
    """The papers' recipes, the general one, and each built-in task's own under their models' names."""
    own = {name: declared.folder / "recipe.toml" for name, declared in declarations().items()}
    own |= {
        one.stack_model: one.folder / "stack_recipe.toml"
        for one in declarations().values()
        if one.stack_model
    }
    return {path.stem: path for path in RECIPES.glob("*.toml")} | {n: p for n, p in own.items() if p.exists()}


def load_recipe(name_or_file: PathLike, settings: Mapping[str, Any] | None = None) -> Recipe:
    """Read a recipe without planning."""
    table, settings = recipe_table(name_or_file), settings or {}
    table["task"] = task_named(settings.get("task", table.get("task")), name_or_file)
    require(
        table["task"], f"Recipe {name_or_file} names no task.", "Name one.", option="task", example="NAME"
    )
    return recipe_from(table, settings, f"Recipe {name_or_file}")


def task_named(entry: Any, source: object) -> Task | None:
    """A recipe's task is the name of one of ours, or a table. None leaves it to the data."""
    if entry is None or entry == FROM_DATA:
        return None
    return (
        builtin_task(entry) if isinstance(entry, str) else parse(Task, entry, f"The task of recipe {source}")
    )


def recipe_from(table: Mapping[str, Any], settings: Mapping[str, Any], source: str) -> Recipe:
    """`settings` override the table, by dotted key or by a short one such as `width`."""
    planned = isinstance(table.get("network"), dict) and table["network"].get("name") == NNUNET
    changes = settings_table({key: value for key, value in settings.items() if key != "task"}, planned)
    if "task" in changes:
        table = {**table, "task": asdict(table["task"])}
    return parse(Recipe, merged(table, changes), source)


def settings_table(settings: Mapping[str, Any], for_nnunet: bool = False) -> dict[str, Any]:
    short_keys = _SHORT_KEYS | _NNUNET_KEYS if for_nnunet else _SHORT_KEYS
    table: dict[str, Any] = {}
    for key, value in settings.items():
        key = short_keys.get(key, key)
        if key in _PER_AXIS and isinstance(value, int | float):
            value = [value] * 3
        for part in reversed(key.split(".")):
            value = {part: value}
        table = merged(table, value)
    return table


def parse_setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE, with the value as in TOML; quotes and a list's brackets may be left out."""
    key, equals, value = text.partition("=")
    require(equals, f"A setting is written KEY=VALUE, not {text!r}.")
    for spelling in (value, f"[{value}]"):
        try:
            return key.strip(), tomllib.loads(f"value = {spelling}")["value"]
        except tomllib.TOMLDecodeError:
            continue
    return key.strip(), value


def recipe_table(name_or_file: PathLike, beside: Path = Path(), depth: int = 0) -> dict[str, Any]:
    """A recipe may start from another, named by its `base` key."""
    path = _recipe_files().get(str(name_or_file).lower(), beside / name_or_file)
    if not path.is_file():
        raise InputError(
            f"There is no recipe {name_or_file}.", f"Give a file or one of: {', '.join(recipe_names())}."
        )
    require(depth < 10, f"The bases of recipe {path} form a circle.")
    table = read_toml(path)
    base = table.pop("base", None)
    return merged(recipe_table(str(base), path.parent, depth + 1), table) if base else table


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result
