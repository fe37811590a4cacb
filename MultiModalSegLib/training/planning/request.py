"""What a user asks of a training run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.datasets.lists import read_case_list
from MultiModalSegLib.io.archives import through_archives
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.storage import PathLike, one_or_many


@dataclass(frozen=True)
class TrainingRequest:
    """The arguments of `train`, which explains them."""

    datasets: PathLike | Sequence[PathLike]
    task: str | None = None
    recipe: PathLike | None = None
    folds: int | None = None
    minutes: float | None = None
    validation: str | Path | Sequence[str] | None = None
    negatives: PathLike | Sequence[PathLike] = ()
    start_from: PathLike | None = None
    settings: Mapping[str, Any] | None = None
    convention: str | None = None
    modality: str | None = None

    def __post_init__(self) -> None:
        require(self.sources, "Give at least one data set.")
        require(self.minutes is None or 0 < self.minutes < math.inf, "The minutes must be above 0.")
        require(self.held_out or not self.validation, f"{self.validation} lists no cases.", "Name them.")
        require(
            not (self.parent and self.parent.spec.has_own_steps),
            "An nnU-Net, Auto3DSeg or whole-body model cannot be fine-tuned here.",
        )

    @property
    def sources(self) -> list[Path]:
        return [through_archives(Path(source)) for source in one_or_many(self.datasets)]

    @cached_property
    def held_out(self) -> Sequence[str]:
        return (
            read_case_list(self.validation)
            if isinstance(self.validation, str | Path)
            else self.validation or ()
        )

    @cached_property
    def parent(self) -> Model | None:
        return find_model(self.start_from) if self.start_from else None

    @property
    def changes(self) -> dict[str, Any]:
        """The settings, with those that have arguments of their own."""
        own = {"split.folds": self.folds, "task": self.task and builtin_task(self.task).name}
        return dict(self.settings or {}) | {key: value for key, value in own.items() if value is not None}
