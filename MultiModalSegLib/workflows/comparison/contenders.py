"""What is compared: models, their members, their ensemble, and segmentations made elsewhere."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.datasets.frames import files_for, frame_for
from MultiModalSegLib.datasets.label_folders import LabelFiles, find_label_files, is_cohort, label_file
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.evaluation.comparison import Entrant
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.labels.vocabulary import shared_structures
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import essence, in_fixed_order
from MultiModalSegLib.storage import PathLike

_LONGEST_FILE_NAME = 60


@dataclass(frozen=True)
class LabelSource:
    """One case's labels, which serve whatever the one case is called, or a folder of them."""

    path: Path
    by_case: Mapping[str, LabelFiles]
    is_cohort: bool = False

    @staticmethod
    def open(path: Path, leave_out: Sequence[Path] = ()) -> "LabelSource":
        require(path.exists(), f"There is no {path}.", "Check the path.")
        if is_cohort(path):
            return LabelSource(path, find_label_files(path, leave_out), is_cohort=True)
        file = label_file(path)
        return LabelSource(path, {case_key(file.case): file})

    @property
    def files(self) -> list[Path]:
        return [path for files in self.by_case.values() for path in files.paths]

    def file_for(self, case: str) -> Path:
        if not self.is_cohort:
            return frame_for(label_file(self.path), case).only()
        if not (files := files_for(self.by_case, case)):
            raise InputError(f"{self.path} holds no labels for {case}.", "Name each file after its case.")
        return files.only()


@dataclass(frozen=True)
class Contender:
    entrant: Entrant
    models: Sequence[Model] = field(default_factory=list)
    ready: LabelSource | None = None

    @property
    def name(self) -> str:
        return self.entrant.name


def leading_model(models: Sequence[Model], task_name: str | None) -> Model:
    """A model of the task that all are scored by: the one named, else a built-in one, else the first's."""
    leader = max(
        models,
        key=lambda one: (one.spec.task.name.lower() == str(task_name).lower(), is_builtin(one.spec.task)),
    )
    task = leader.spec.task
    for model in models:
        require(
            essence(model.spec.task) == essence(task) or shared_structures(model.spec.task, task),
            f"The models {leader.name} and {model.name} are for different tasks, and share no structure.",
            "Compare models whose structures are named alike.",
            code="task",
        )
    return leader


def contenders_of(
    models: Sequence[Model], segmentations: Mapping[str, LabelSource], members: bool, ensemble: bool
) -> list[Contender]:
    require(not ensemble or len(models) > 1, "An ensemble needs two or more models.", "Add a model.")
    contenders, taken = [], {REFERENCE, *segmentations}
    require(REFERENCE not in segmentations, f"A segmentation cannot be called {REFERENCE}.", "Rename it.")

    def unique(name: str) -> str:
        numbered = (f"{name} ({number})" if number > 1 else name for number in range(1, len(taken) + 2))
        taken.add(name := next(name for name in numbered if name not in taken))
        return name

    ordered = in_fixed_order(models)
    names = {id(model): unique(model.name) for model in ordered}  # namesakes are numbered by their folders
    for model in models:
        name = names[id(model)]
        contenders.append(Contender(Entrant(name, "model"), [model]))
        if members and len(model.spec.members) > 1:
            for member, alone in model.members_alone().items():
                contenders.append(Contender(Entrant(unique(f"{name}/{member}"), "member", name), [alone]))
    if ensemble:
        contenders.append(Contender(Entrant(unique("ensemble"), "ensemble"), ordered))
    return contenders + [
        Contender(Entrant(name, "segmentation"), ready=s) for name, s in segmentations.items()
    ]


def baseline_among(contenders: Sequence[Contender], wanted: PathLike | None) -> str:
    """The name of the contender that is called so, or of the model in that folder; by default the first's."""
    names = [contender.name for contender in contenders]
    if wanted is None:
        return names[0]
    folder = Path(wanted).expanduser().resolve()
    found = (
        [name for name in names if name == wanted]
        or [name for name in names if name.casefold() == str(wanted).casefold()]
        or [
            c.name for c in contenders if c.entrant.kind == "model" and c.models[0].folder.resolve() == folder
        ]
    )
    require(
        len(found) == 1,
        f"The baseline {wanted} is not one of the models that are compared.",
        f"Use one of: {', '.join(names)}.",
        option="baseline",
        example=names[0],
    )
    return found[0]


def file_name(name: str) -> str:
    """Valid on every system, and distinct for distinct names even where letter case is ignored."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:_LONGEST_FILE_NAME]
    return f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"
