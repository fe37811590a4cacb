"""The Train panel's choices as arguments, and its jobs for the worker: check a data set, and add to it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError

from .runner import Plan
from .scene import export, label_export
from .segmenter import checked_inputs


@dataclass(frozen=True)
class TrainRequest:
    dataset: Path
    recipe: str = ""
    parent: str = ""
    minutes: int = 0
    folds: int = 0
    validation: str = ""
    convention: str = ""
    settings: str = ""  # KEY=VALUE, separated by spaces
    device: str = "auto"

    def arguments(self) -> list[str]:
        options = {
            "recipe": self.recipe,
            "from": self.parent,
            "minutes": self.minutes,
            "folds": self.folds,
            "validation": self.validation,
            "convention": self.convention,
            "device": self.device,
        }
        try:
            settings = shlex.split(self.settings)
        except ValueError as error:
            raise InputError(f"The settings cannot be read ({error}). Write them as KEY=VALUE.") from error
        given = [f"--{name}={value}" for name, value in options.items() if value]
        return [str(self.dataset), *given, *(f"--set={setting}" for setting in settings)]

    def check(self, model_folder: Path | None = None) -> Plan:
        """The plan loads the text of what was found. A run into `model_folder` need not check again."""
        output = [f"--output={model_folder}"] if model_folder else []
        return Plan(["train", *self.arguments(), "--check", *output], lambda outcome: outcome.value["found"])


@dataclass(frozen=True)
class AddRequest:
    dataset: Path
    case: str
    task: Task
    inputs: Mapping[str, Any]
    segmentation: Any
    convention: str = ""

    def plan(self, folder: Path) -> Plan:
        """The plan loads the text of what was added."""
        scans = export.plan_exports(checked_inputs(self.task, self.inputs, [self.segmentation]), folder)
        labels = label_export.plan_labels(self.segmentation, folder / "labels")
        arguments = ["train", str(self.dataset), f"--add-case={self.case}", f"--labels={labels.path}"]
        arguments += [f"--input={scan.input_name}={scan.path}" for scan in scans]
        if self.convention:
            arguments.append(f"--convention={self.convention}")
        return Plan(arguments, lambda outcome: outcome.text, scans, [labels])
