"""Train a model from data sets of labelled scans."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.distributed import join_processes
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.folder import Model, open_model, write_description
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.models.weights import UnsavedModel
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, rename, whole_or_nothing
from MultiModalSegLib.training.card import card_scores
from MultiModalSegLib.training.choosing import parent_is_better, with_checked_clean_up
from MultiModalSegLib.training.cross_validation import train_ensemble
from MultiModalSegLib.training.fine_tuning import kept_parent
from MultiModalSegLib.training.nnunet.driver import train_nnunet
from MultiModalSegLib.training.planning.planner import hardware_of
from MultiModalSegLib.training.planning.request import TrainingRequest
from MultiModalSegLib.training.planning.setup import set_up
from MultiModalSegLib.training.runs.folder import locked_run_folder
from MultiModalSegLib.training.runs.pictures import save_curves
from MultiModalSegLib.training.runs.run import Run, Setup
from MultiModalSegLib.training.runs.status import run_folder_of
from MultiModalSegLib.training.runs.supervision import Supervisor


def train(
    datasets: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    task: str | None = None,
    recipe: PathLike | None = None,
    folds: int | None = None,
    minutes: float | None = None,
    validation: str | Path | Sequence[str] | None = None,
    negatives: PathLike | Sequence[PathLike] = (),
    start_from: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    convention: str | None = None,
    modality: str | None = None,
    device: str = "auto",
    reporter: Reporter = SILENT,
    seconds_before: float = 0,
) -> Model:
    """Train a model. Calling again with the same arguments resumes; under torchrun, every process calls it.

    Args:
        datasets: Folders of scans with their labels, or tables that list them.
        output: The new model's folder. The run's own files go beside it, in a folder that ends in `.run`.
        task: A built-in task's name. By default the task comes from the recipe, or else from the data.
        recipe: A recipe's name or TOML file. By default one is planned from the data and the device.
        folds: The number of networks to train by cross-validation.
        minutes: The time for the whole run, over all folds and resumes.
        validation: Cases to keep out of training and to score for the card: names, or a file of them.
        negatives: Folders of scans that hold none of the structures.
        start_from: The name or folder of a model to fine-tune.
        settings: Changes to the recipe, by dotted key or by a short one such as `width`.
        convention: What the label values mean, where the files do not settle it.
        modality: The input that a case's single scan is, where its name does not say.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        reporter: Receives progress and notes. If it asks to stop, the run saves and raises KeyboardInterrupt.
        seconds_before: Time already spent on starting up, which counts towards `minutes`.

    Returns:
        The `Model`, with its `folder` and its held-out scores in `spec.card.scores`.

    Example:
        >>> model = train("livers", "liver-model", minutes=30, settings={"width": 16})
    """
    request = TrainingRequest(
        datasets,
        task,
        recipe,
        folds,
        minutes,
        validation,
        negatives,
        start_from,
        settings,
        convention,
        modality,
    )
    target = Path(output).resolve()
    folder, processes = run_folder_of(target), join_processes()
    where = choose_device(processes.device_name(device), reporter)
    with ExitStack() as held:
        processes.on_leader(lambda: _claim(target, held))
        supervisor = Supervisor(folder, minutes, seconds_before, reporter, writes=processes.is_leader)
        held.enter_context(supervisor.watching())
        if processes.is_leader:
            held.callback(save_curves, folder)
        hardware = hardware_of(where, processes.size)
        setup = processes.on_leader(lambda: set_up(request, hardware, folder, supervisor.part(0, 0.01)))
        supervisor.notice(Note(describe_plan(setup)))
        run = Run(setup, folder, where, processes, minutes, lambda: supervisor.seconds)
        trainer = train_nnunet if setup.recipe.network.name == NNUNET else train_ensemble
        _finish(trainer(run, supervisor.part(0.01, 0.98)), run, target, supervisor.part(0.98, 1))
        supervisor.progress("Done", 1)
    return open_model(target)


def check_training(
    datasets: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    device: str = "auto",
    reporter: Reporter = SILENT,
    **options: Any,
) -> Setup:
    """Check the cases and plan, given `train`'s arguments. With an `output`, save the recipe for editing."""
    request, target = TrainingRequest(datasets, **options), Path(output).resolve() if output else None
    hardware = hardware_of(choose_device(device, reporter), 1)
    with ExitStack() as held:
        if target:
            _claim(target, held)
        return set_up(request, hardware, run_folder_of(target) if target else None, reporter)


def describe_plan(setup: Setup) -> str:
    recipe = setup.recipe
    conventions = dict.fromkeys(item.convention.title for item in setup.training_cases)
    labelled = f", labelled as {' and '.join(conventions)}" if is_builtin(recipe.task) else ""
    written = [s for s in recipe.task.structures if s.name not in recipe.outputs.left_out(recipe.task)]
    lines = [
        f"Task: {recipe.task.title}{labelled}.",
        f"Inputs: {', '.join(recipe.task.input_names)}.",
        f"Labels written: {', '.join(_label_text(s) for s in written)}.",
    ]
    if recipe.network.name != NNUNET:
        spacing_mm, patch = recipe.preprocessing.spacing_mm, recipe.sampling.patch
        voxels = f"{' x '.join(f'{mm:g}' for mm in spacing_mm)} mm" if spacing_mm else "the scans' own size"
        if recipe.preprocessing.in_plane_mm:
            voxels = f"{recipe.preprocessing.in_plane_mm:g} mm within the slices"
        lines.append(
            f"Network: {recipe.network.name}, on batches of {recipe.sampling.batch} patches of "
            f"{' x '.join(map(str, patch))} voxels of {voxels}."
        )
    return "\n".join(lines)


def _label_text(structure: Structure) -> str:
    return structure.name if structure.name == str(structure.value) else f"{structure.value} {structure.name}"


def _claim(target: Path, held: ExitStack) -> None:
    require(
        not target.exists() or (target.is_dir() and not any(target.iterdir())),
        f"{target} exists already.",
        "Choose another folder, or delete it and its .run folder to train afresh.",
        code="exists",
        subject=str(target),
    )
    held.enter_context(locked_run_folder(target))


def _finish(trained: UnsavedModel, run: Run, target: Path, reporter: Reporter) -> None:
    """The model is scored in the run folder, and appears in its place only when its card is complete."""
    draft = run.folder / "unscored"

    def save() -> None:
        shutil.rmtree(draft, ignore_errors=True)
        with whole_or_nothing(draft) as partial:
            trained.save(partial)

    def publish() -> None:
        try:
            write_description(draft, replace(spec, card=replace(spec.card, scores=scores)))
            rename(draft, target)
        except OSError as error:
            raise InputError(
                f"Cannot write {target}: {error.strerror}.", "Mend that, and repeat the command to finish."
            ) from error

    run.processes.on_leader(save)
    model, parent = open_model(draft), run.setup.rival
    is_parent = parent_is_better(model, run, reporter.part(0, 0.3))
    if parent and is_parent:
        spec = run.processes.on_leader(lambda: kept_parent(model.spec, parent, draft))
    else:
        spec = with_checked_clean_up(model, run, reporter.part(0.3, 0.5))
    scores = card_scores(replace(model, spec=spec), run, reporter.part(0.5, 1), is_parent)
    run.processes.on_leader(publish)
