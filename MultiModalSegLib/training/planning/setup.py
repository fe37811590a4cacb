"""From a request to a run's task, checked cases, splits and recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.models.weights import build_network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training import recipe as recipes
from MultiModalSegLib.training.data.cases import DatasetOptions, labelled_cases, negative_cases, raise_all
from MultiModalSegLib.training.data.discovery import discover_task
from MultiModalSegLib.training.data.memo import Memo
from MultiModalSegLib.training.data.own_tasks import is_part_of
from MultiModalSegLib.training.data.splits import (
    patients_named,
    split_patients,
    unknown_names,
    with_copies_together,
)
from MultiModalSegLib.training.data.survey import Surveyed, survey
from MultiModalSegLib.training.fine_tuning import FINE_TUNING_RATE, inherited_tables, weights_mark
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
    datasets: Sequence[Path]
    recipe: str | Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    minutes: float | None = None
    validation: Sequence[str] = ()
    negatives: Sequence[Path] = ()
    parent: Model | None = None
    convention: str | None = None
    modality: str | None = None


def set_up(request: TrainingRequest, means: Hardware, folder: Path | None, reporter: Reporter) -> Setup:
    """With a run `folder`, its saved recipe is used if training has begun or the user has edited it."""
    reading = DatasetOptions(
        request.convention, request.modality, Memo(folder / "checks" if folder else None)
    )
    source = request.recipe
    if not source and folder and (has_checkpoints(folder) or is_edited(folder / PLAN_FILE)):
        source = folder / PLAN_FILE
    table = _first_table(request, source, reading, reporter.part(0, 0.3))
    name = f"Recipe {source}" if source else "The planned recipe"
    recipe = recipes.recipe_from(table, request.settings, name)
    cases = _checked_cases(request, recipe, reading, reporter.part(0.3, 1))

    held_out = patients_named(request.validation, [one.item for one in cases])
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
        table = _planned_table(table, setup, facts, means, request)
        setup = replace(setup, recipe=recipes.recipe_from(table, request.settings, name))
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
    request: TrainingRequest, source: str | Path | None, reading: DatasetOptions, reporter: Reporter
) -> dict[str, Any]:
    """The recipe before planning, with its task."""
    parent = request.parent.spec if request.parent else None
    require(
        not (parent and parent.nnunet),
        "An nnU-Net model cannot be fine-tuned here.",
        "Give another to --from, or fine-tune it in nnU-Net.",
    )
    table = recipes.recipe_table(source) if source else {}
    task = recipes.task_named(request.settings.get("task", table.get("task")), source)
    if task is None:
        task = discover_task(request.datasets, reading, reporter)
        if parent and not is_builtin(parent.task) and is_part_of(task, parent.task):
            task = parent.task
    if not source:
        table = recipes.recipe_table(task.name if _has_recipe(task) else _GENERAL_RECIPE)
    if parent:
        table |= inherited_tables(parent, task)
        if task != parent.task:
            reporter.notice(
                Note(
                    f"The data's task ({task.title}) is not the model's ({parent.task.title}), so only the "
                    "layers that fit are taken over. If they are the same, give --convention."
                )
            )
    return table | {"task": task}


def _has_recipe(task: Task) -> bool:
    return is_builtin(task) and task.name in recipes.recipe_names()


def _checked_cases(
    request: TrainingRequest, recipe: recipes.Recipe, reading: DatasetOptions, reporter: Reporter
) -> list[Surveyed]:
    found = [labelled_cases(source, recipe.task, reading, reporter) for source in request.datasets]
    found += [negative_cases(source, recipe.task, request.modality) for source in request.negatives]
    cases = [item for items, _ in found for item in items]
    problems = [problem for _, own in found for problem in own]
    sound, unreadable = survey(cases, recipe, reading.memo, reporter)
    if unknown := unknown_names(request.validation, cases):
        problems.append(f"These validation cases are not among the usable ones: {', '.join(unknown)}.")
    raise_all(problems + unreadable)
    return with_copies_together(sound, request.validation, reporter)


def _planned_table(
    table: dict[str, Any], setup: Setup, facts: Sequence[CaseFacts], means: Hardware, request: TrainingRequest
) -> dict[str, Any]:
    recipe, parent = setup.recipe, request.parent.spec if request.parent else None
    asked = recipes.settings_table(request.settings)
    spacing_mm = parent.preprocessing.spacing_mm if parent else None
    given = Constraints(
        request.minutes / len(setup.folds) if request.minutes else None,
        recipe.preprocessing.spacing_mm if "spacing_mm" in asked.get("preprocessing", {}) else spacing_mm,
        recipe.sampling.patch if "patch" in asked.get("sampling", {}) else None,
        build_network(recipe.network, recipe.task, recipe.outputs).size_multiple if parent else None,
    )
    table = recipes.merged(table, plan(recipe.task, facts, means, given))
    if parent:
        table = recipes.merged(table, {"optimiser": {"learning_rate": FINE_TUNING_RATE}})
        table |= inherited_tables(parent, recipe.task)
    elif setup.untaught:  # the checks of a whole organ would refuse every result
        table = recipes.merged(table, {"postprocessing": {"one_piece_each": False}})
    return table
