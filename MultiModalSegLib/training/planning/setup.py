"""From a request to a run's task, checked cases, splits and recipe."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.models.spec import Postprocessing
from MultiModalSegLib.models.suitability import has_task
from MultiModalSegLib.models.weights import build_network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import PathLike, one_or_many
from MultiModalSegLib.training import recipe as recipes
from MultiModalSegLib.training.clicks.planning import with_segmenter_tables
from MultiModalSegLib.training.data.cases import DatasetOptions, LabelledCase, labelled_cases, negative_cases
from MultiModalSegLib.training.data.discovery import discover_task
from MultiModalSegLib.training.data.memo import Memo
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.data.set_aside import says_test
from MultiModalSegLib.training.data.splits import (
    choosing_patients,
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
from MultiModalSegLib.training.planning.planner import (
    Constraints,
    Hardware,
    plan,
    planned_clean_up,
)
from MultiModalSegLib.training.planning.request import TrainingRequest
from MultiModalSegLib.training.planning.stacks import stack_table
from MultiModalSegLib.training.runs.folder import (
    RUN_FORMAT_VERSION,
    RunRecord,
    begun_run,
    has_checkpoints,
    record_run,
)
from MultiModalSegLib.training.runs.run import Setup
from MultiModalSegLib.training.runs.status import PLAN_FILE
from MultiModalSegLib.training.sampling.augmentations import build_augmentations

_GENERAL_RECIPE = "general"
_FEWEST_TO_SPARE = 8  # with fewer patients, none is kept from training only to choose the clean-up
_MOST_CHOOSING = 10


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
    begun = begun_run(folder) if folder else None
    cases, held_out = _checked_cases(request, recipe, options, begun, reporter.part(0.3, 1))
    if not source and (stacks := stack_table(recipe, cases, request.parent)):
        table, recipe = stacks, recipes.recipe_from(stacks, request.changes, name)
    if (not source or _has_rival(recipe, request)) and "choosing_share" not in table.get("split", {}):
        patients = {one.item.patient for one in cases if one.item.case.labels} - held_out
        share = (
            begun.recipe.split.choosing_share if begun else _choosing_share(recipe, request, len(patients))
        )
        table = recipes.merged(table, {"split": {"choosing_share": share}})
        recipe = recipes.recipe_from(table, request.changes, name)

    usable = [one.item for one in cases if one.item.patient not in held_out]
    labelled = [item for item in usable if item.case.labels]
    split = replace(recipe.split, test_share=0) if held_out else recipe.split
    choosing = choosing_patients(labelled, split, recipe.seed)
    setup = Setup(
        recipe,
        usable,
        [one.item for one in cases if one.item.patient in held_out and one.item.case.labels],
        split_patients([item for item in labelled if item.patient not in choosing], split, recipe.seed),
        request.parent,
        fmean(one.facts.reading_seconds for one in cases),
        choosing,
    )
    if not source and not recipe.preprocessing.in_plane_mm:
        training = set(map(id, setup.training_cases))
        table = _planned_table(
            table, setup, [one for one in cases if id(one.item) in training], hardware, request
        )
        setup = replace(setup, recipe=recipes.recipe_from(table, request.changes, name))
    if setup.recipe.network.name != NNUNET:
        network_for(setup.recipe)
        build_augmentations(setup.recipe.augmentations)
        weighted_terms(setup.recipe)
    if folder:
        learnt = [one.facts for one in cases if one.item.patient not in held_out]
        content = sorted(f"{facts.fingerprint}/{facts.labels_fingerprint}" for facts in learnt)
        mark = weights_mark(setup.parent)
        record_run(
            folder, RunRecord(RUN_FORMAT_VERSION, setup.recipe, tuple(setup.folds), tuple(content), mark)
        )
        save_plan(setup.recipe, folder / PLAN_FILE)
    return setup


def _first_table(
    request: TrainingRequest, source: PathLike | None, options: DatasetOptions, reporter: Reporter
) -> dict[str, Any]:
    """The recipe before planning, with its task."""
    parent = request.parent.spec if request.parent else None
    table = with_segmenter_tables(recipes.recipe_table(source), request.changes) if source else {}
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
        if not has_task(parent, task):
            cause = f"The data's task ({task.title}) is not the model's ({parent.task.title})."
            remedy = (
                "Only the layers that fit are taken over. If the tasks are the same, name the convention."
            )
            reporter.notice(Note(cause, remedy, "task", option="convention", example="NAME"))
    return table | {"task": task}


def _checked_cases(
    request: TrainingRequest,
    recipe: recipes.Recipe,
    options: DatasetOptions,
    begun: RunRecord | None,
    reporter: Reporter,
) -> tuple[list[Surveyed], set[str]]:
    """Return the cases, and the patients that the user or their data sets hold out."""
    problems, task, cases = Problems(), recipe.task, []
    for source in request.sources:
        cases += labelled_cases(source, task, options, problems, reporter.part(0, 0))
    for folder in one_or_many(request.negatives):
        cases += negative_cases(
            Path(folder), task, request.modality, problems, recipe.sampling.whole_negatives
        )
    sound = problems.try_each("Checking", lambda item: survey(item, recipe, options.memo), cases, reporter)
    if unknown := ", ".join(unknown_names(request.held_out, cases)):
        problems.append(
            Note(f"These validation cases are not among the usable ones: {unknown}.", level="error")
        )
    problems.raise_any()
    testing = _test_patients(request, cases, begun, reporter)
    kept = with_copies_together(sound, [*request.held_out, *testing], reporter)
    return kept, patients_named([*request.held_out, *testing], [one.item for one in kept])


def _test_patients(
    request: TrainingRequest, cases: Sequence[LabelledCase], begun: RunRecord | None, reporter: Reporter
) -> set[str]:
    """A folder that is itself named for testing counts too, if it is given beside another."""
    folders = [source for source in request.sources if says_test(source.absolute().name)]
    if len(folders) == len(request.sources):
        folders = []
    patients = {item.patient for item in cases if item.for_testing or item.dataset in folders}
    splits = begun.folds if begun else ()
    if learnt := patients.intersection(
        p for fold in splits for p in (*fold.training, *fold.tuning, *fold.test)
    ):
        cause = f"This run began with {len(learnt)} test patient(s) among its cases, and goes on with them."
        reporter.notice(
            Note(cause, "To hold them out, train into another folder.", "test-cases", level="warning")
        )
    if patients - learnt:
        reporter.notice(Note(f"{len(patients - learnt)} patient(s) of the test set are held out and scored."))
    return patients - learnt


def _has_rival(recipe: recipes.Recipe, request: TrainingRequest) -> bool:
    return bool(request.parent and has_task(request.parent.spec, recipe.task))


def _choosing_share(recipe: recipes.Recipe, request: TrainingRequest, patients: int) -> float:
    if _has_rival(recipe, request):
        return round(min(0.2, _MOST_CHOOSING / max(patients, 1)), 4)
    if patients >= _FEWEST_TO_SPARE and recipe.postprocessing == Postprocessing():
        return round(min(0.1, _MOST_CHOOSING / patients), 4)
    return 0.0


def _planned_table(
    table: dict[str, Any],
    setup: Setup,
    cases: Sequence[Surveyed],
    hardware: Hardware,
    request: TrainingRequest,
) -> dict[str, Any]:
    recipe, parent = setup.recipe, request.parent.spec if request.parent else None
    asked, facts = recipes.settings_table(request.changes), [one.facts for one in cases]
    spacing_mm = parent.preprocessing.spacing_mm if parent else None
    given = Constraints(
        request.minutes / len(setup.folds) if request.minutes else None,
        recipe.preprocessing.spacing_mm if "spacing_mm" in asked.get("preprocessing", {}) else spacing_mm,
        recipe.sampling.patch if "patch" in asked.get("sampling", {}) else None,
        build_network(recipe.network, recipe.task, recipe.outputs).size_multiple if parent else None,
    )
    if setup.rival and not given.patch:  # smaller patches would make it forget the context that it knows
        unhurried = plan(recipe.task, facts, hardware, replace(given, minutes=None))["sampling"]["patch"]
        given = replace(given, patch=setup.rival.spec.training_patch or unhurried)
    table = recipes.merged(table, plan(recipe.task, facts, hardware, given))
    if parent:
        table = recipes.merged(table, {"optimiser": {"learning_rate": FINE_TUNING_RATE}})
        table |= inherited_tables(parent, recipe.task)
    if setup.untaught:  # the structures that are taught need not form one piece
        table = recipes.merged(table, {"postprocessing": {"one_piece_each": False}})
    has_clean_up = setup.rival or (recipe.postprocessing != Postprocessing() and not setup.untaught)
    if has_clean_up or "postprocessing" in asked or recipe.outputs.activation != "softmax":
        return table
    shapes = defaultdict(list)
    for one in cases:
        for shape in one.facts.shapes:
            shapes[one.item.convention.structure_of(shape.value)].append(shape)
    clean_up = planned_clean_up({name: shapes[name] for name in recipe.task.structure_names if shapes[name]})
    return recipes.merged(table, {"postprocessing": clean_up, "split": {"check_clean_up": True}})
