"""The Train panel's jobs: check a data set, train on it, and add a case to it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from MultiModalSegLib.cli.requests import AddCaseRequest, CheckRequest
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.training.recipe import parse_setting

from .runner import Plan
from .scene import export, label_export
from .segmenter import checked_inputs


@dataclass(frozen=True)
class TrainJob:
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
        """Of the `train` command. A run outlives Slicer and its worker, so it is a command of its own."""
        options = {
            "recipe": self.recipe,
            "from": self.parent,
            "minutes": self.minutes,
            "folds": self.folds,
            "validation": self.validation,
            "convention": self.convention,
            "device": self.device,
        }
        given = [f"--{name}={value}" for name, value in options.items() if value]
        return [str(self.dataset), *given, *(f"--set={setting}" for setting in self._settings())]

    def check(self, model_folder: Path | None = None) -> Plan:
        """The plan loads the text of what was found. A run into `model_folder` need not check again."""
        request = CheckRequest(
            self.dataset,
            model_folder,
            recipe=self.recipe or None,
            start_from=self.parent or None,
            minutes=self.minutes or None,
            folds=self.folds or None,
            validation=self.validation or None,
            convention=self.convention or None,
            settings=dict(map(parse_setting, self._settings())),
            device=self.device,
        )
        return Plan(request, lambda outcome: outcome.value)

    def _settings(self) -> list[str]:
        words = shlex.shlex(self.settings, posix=True)
        words.whitespace_split, words.commenters, words.escape = True, "", ""  # Windows paths stay whole
        try:
            return list(words)
        except ValueError as error:
            raise InputError(f"The settings cannot be read ({error}). Write them as KEY=VALUE.") from error


@dataclass(frozen=True)
class AddCaseJob:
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
        files = {scan.input_name: scan.path for scan in scans}
        request = AddCaseRequest(self.dataset, self.case, files, labels.path, self.convention or None)
        return Plan(request, lambda outcome: f"Added the case as {outcome.value}", scans, [labels])
