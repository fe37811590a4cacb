"""From a request to a run's task, checked cases, splits and recipe."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from MultiModalSegLib.data.declaration import builtin_task, is_builtin
from MultiModalSegLib.datasets.lists import read_case_list
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.models.weights import build_network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import PathLike, one_or_many
from MultiModalSegLib.training import recipe as recipes
from MultiModalSegLib.training.data.cases import DatasetOptions, labelled_cases, negative_cases
from MultiModalSegLib.training.data.discovery import discover_task
from MultiModalSegLib.training.data.memo import Memo
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.data.splits import (
    patients_named,
    split_patients,
    unknown_names,
    with_copies_together,
)
from MultiModalSegLib.training.data.survey import Surveyed, survey
from MultiModalSegLib.training.fine_tuning import FINE_TUNING_RATE, inherited_tables, is_part_of, weights_mark
from MultiModalSegLib.training.loop import network_for
from MultiModalSegLib.training.losses import weighted_terms
from MultiModalSegLib.training.planning.plan_file import is_edited, save_plan
from MultiModalSegLib.training.planning.planner import CaseFacts, Constraints, Hardware, plan
from MultiModalSegLib.training.runs.folder import has_checkpoints, record_run
from MultiModalSegLib.training.runs.run import Setup
from MultiModalSegLib.training.runs.status import PLAN_FILE
from MultiModalSegLib.training.sampling.augmentations import build_augmentations

_GENERAL_RECIPE = "general"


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
        require(not (self.parent and self.parent.spec.nnunet), "An nnU-Net model cannot be fine-tuned here.")

    @property
    def sources(self) -> list[Path]:
        return [Path(source) for source in one_or_many(self.datasets)]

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


def set_up(request: TrainingRequest, hardware: Hardware, folder: Path | None, reporter: Reporter) -> Setup:
    """Check the cases and plan. The run `folder`'s recipe is used if training has begun or it was edited."""
    convention = request.convention.lower() if request.convention else None
    options = DatasetOptions(convention, request.modality, Memo(folder / "checks" if folder else None))
    source = request.recipe
    if not source and folder and (has_checkpoints(folder) or is_edited(folder / PLAN_FILE)):
        source = folder / PLAN_FILE
    table = _first_table(request, source, options, reporter.part(0, 0.3))
    name = f"Recipe {source}" if source else "The planned recipe"
    recipe = recipes.recipe_from(table, request.changes, name)
    cases = _checked_cases(request, recipe, options, reporter.part(0.3, 1))

    held_out = patients_named(request.held_out, [one.item for one in cases])
    usable = [one.item for one in cases if one.item.patient not in held_out]
    split = replace(recipe.split, test_share=0) if held_out else recipe.split
    setup = Setup(
        recipe,
        usable,
        [one.item for one in cases if one.item.patient in held_out and one.item.case.labels],
        split_patients([item for item in usable if item.case.labels], split, recipe.seed),
        request.parent,
        fmean(one.facts.reading_seconds for one in cases),
    )
    if not source:
        training = set(map(id, setup.training_cases))
        facts = [one.facts for one in cases if id(one.item) in training]
        table = _planned_table(table, setup, facts, hardware, request)
        setup = replace(setup, recipe=recipes.recipe_from(table, request.changes, name))
    if setup.recipe.network.name != NNUNET:
        network_for(setup.recipe)
        build_augmentations(setup.recipe.augmentations)
        weighted_terms(setup.recipe)
    if folder:
        learnt = [one.facts for one in cases if one.item.patient not in held_out]
        content = sorted(f"{facts.fingerprint}/{facts.labels_fingerprint}" for facts in learnt)
        record_run(folder, setup.recipe, setup.folds, weights_mark(setup.parent), content)
        save_plan(setup.recipe, folder / PLAN_FILE)
    return setup


def _first_table(
    request: TrainingRequest, source: PathLike | None, options: DatasetOptions, reporter: Reporter
) -> dict[str, Any]:
    """The recipe before planning, with its task."""
    parent = request.parent.spec if request.parent else None
    table = recipes.recipe_table(source) if source else {}
    task = recipes.task_named(request.changes.get("task", table.get("task")), source)
    if task is None:
        task = discover_task(request.sources, options, reporter)
        if parent and not is_builtin(parent.task) and is_part_of(task, parent.task):
            task = parent.task
    if not source:
        table = recipes.recipe_table(
            task.name if is_builtin(task) and task.name in recipes.recipe_names() else _GENERAL_RECIPE
        )
    if parent:
        table |= inherited_tables(parent, task)
        if task != parent.task:
            cause = f"The data's task ({task.title}) is not the model's ({parent.task.title})."
            remedy = (
                "Only the layers that fit are taken over. If the tasks are the same, name the convention."
            )
            reporter.notice(Note(cause, remedy, "task", option="convention", example="NAME"))
    return table | {"task": task}


def _checked_cases(
    request: TrainingRequest, recipe: recipes.Recipe, options: DatasetOptions, reporter: Reporter
) -> list[Surveyed]:
    problems, task, cases = Problems(), recipe.task, []
    for source in request.sources:
        cases += labelled_cases(source, task, options, problems, reporter.part(0, 0))
    for folder in one_or_many(request.negatives):
        cases += negative_cases(Path(folder), task, request.modality, problems)
    sound = problems.try_each("Checking", lambda item: survey(item, recipe, options.memo), cases, reporter)
    if unknown := ", ".join(unknown_names(request.held_out, cases)):
        problems.append(
            Note(f"These validation cases are not among the usable ones: {unknown}.", level="error")
        )
    problems.raise_any()
    return with_copies_together(sound, request.held_out, reporter)


def _planned_table(
    table: dict[str, Any],
    setup: Setup,
    facts: Sequence[CaseFacts],
    hardware: Hardware,
    request: TrainingRequest,
) -> dict[str, Any]:
    recipe, parent = setup.recipe, request.parent.spec if request.parent else None
    asked = recipes.settings_table(request.changes)
    spacing_mm = parent.preprocessing.spacing_mm if parent else None
    given = Constraints(
        request.minutes / len(setup.folds) if request.minutes else None,
        recipe.preprocessing.spacing_mm if "spacing_mm" in asked.get("preprocessing", {}) else spacing_mm,
        recipe.sampling.patch if "patch" in asked.get("sampling", {}) else None,
        build_network(recipe.network, recipe.task, recipe.outputs).size_multiple if parent else None,
    )
    table = recipes.merged(table, plan(recipe.task, facts, hardware, given))
    if parent:
        table = recipes.merged(table, {"optimiser": {"learning_rate": FINE_TUNING_RATE}})
        table |= inherited_tables(parent, recipe.task)
    elif setup.untaught:  # the checks of a whole organ would refuse every result
        table = recipes.merged(table, {"postprocessing": {"one_piece_each": False}})
    return table
