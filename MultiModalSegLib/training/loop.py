"""Training one network on arrays."""

import math
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn

from MultiModalSegLib.distributed import SINGLE_PROCESS, ProcessGroup
from MultiModalSegLib.inference import devices
from MultiModalSegLib.messages import FileInUseError, InputError, Note, require
from MultiModalSegLib.models.weights import build_network
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.data.examples import Example, keep_if_whole, load_example, save_example
from MultiModalSegLib.training.distributed import average_statistics, averaged, replicated
from MultiModalSegLib.training.losses import Loss
from MultiModalSegLib.training.optimisers import Schedule, TimeBudget, build_optimisers, learning_rate
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs import checkpoints
from MultiModalSegLib.training.runs.checkpoints import TrainingState, load_checkpoint, save_checkpoint
from MultiModalSegLib.training.runs.events import append_events, restart_events
from MultiModalSegLib.training.runs.status import append_to_log, rewind_log
from MultiModalSegLib.training.sampling.batches import Batch, BatchesAhead, BatchSource
from MultiModalSegLib.training.self_training import completed, is_partly_labelled
from MultiModalSegLib.training.validation import Monitor, mean_dice

_LOSS_POINTS = 200  # in the log of a short run
_LONGEST_LOG_GAP_SECONDS = 30


@dataclass(frozen=True)
class Fold:
    number: int
    training: Sequence[Example]
    tuning: Sequence[Example]  # cases by which the best weights are picked
    folder: Path  # for its checkpoint and log
    budget: TimeBudget | None = None
    watched: Sequence[Example] = ()  # scored for people to see, and for nothing else
    first_weights: Mapping[str, Tensor] | None = None  # a parent model's, as far as they fit


def network_for(recipe: Recipe) -> Network:
    """Build the recipe's network with fresh weights, and check that the recipe suits it."""
    network = build_network(recipe.network, recipe.task, recipe.outputs)
    multiple = network.size_multiple
    require(
        all(side % multiple == 0 for side in recipe.sampling.patch),
        f"Each side of the patch must be a multiple of {multiple} for network {recipe.network.name}.",
    )
    require(
        recipe.sampling.batch > 1
        or network.context
        or max(recipe.sampling.patch) > multiple
        or not any(isinstance(module, nn.BatchNorm3d) for module in network.modules()),
        f"One patch of {multiple} voxels a side is too little for batch norm.",
        "Raise patch or batch.",
    )
    require(
        not recipe.self_training_at or recipe.outputs.activation == "softmax",
        "self_training_at needs softmax outputs.",
    )
    return network


class Trainer:
    """Trains one fold, from its checkpoint if it has one. Only the leading process writes and scores."""

    def __init__(
        self, recipe: Recipe, fold: Fold, device: torch.device, processes: ProcessGroup = SINGLE_PROCESS
    ) -> None:
        self.recipe, self.fold, self.device, self.processes = recipe, fold, device, processes
        self._began = self._saved = time.monotonic()
        torch.manual_seed(recipe.seed * 1000 + fold.number)
        self.network = network_for(recipe)
        self.network.load_state_dict(fold.first_weights or {}, strict=False)
        self.network.to(device, memory_format=devices.memory_format(device))  # type: ignore[call-overload]
        self.optimisers = build_optimisers(self.network, recipe.optimiser)
        self.scaler = torch.amp.GradScaler(device.type, enabled=devices.fast_dtype(device) == torch.float16)
        self.loss = Loss(recipe, fold.training, device)
        self.checkpoint = fold.folder / checkpoints.CHECKPOINT_FILE
        self.best: dict[str, Tensor] = {}
        self.state = TrainingState()
        if self.checkpoint.exists():
            self.state, self.best = load_checkpoint(self.checkpoint, self.network, self.optimisers)
        self.source = BatchSource(fold.training, recipe, self.network.context, device, fold.number, processes)
        self._batches = BatchesAhead(lambda step: self.source.batch(step), overlapped=device.type == "cuda")
        self._replica = replicated(self.network, processes, len(recipe.task.streams))
        self._monitor = Monitor(fold.watched, recipe, device, fold.folder.parent)
        self._losses: list[float] = []
        self._logged = replace(self.state)
        self._dice: float | None = None
        self._told_in_use = False

    def run(self, reporter: Reporter) -> dict[str, Tensor]:
        """The finished weights: the best on the tuning cases if there are any, else the last."""
        state = self.state
        if state.done < 1:
            self.processes.on_leader(lambda: rewind_log(self.fold.folder, state.step))
            self.processes.on_leader(lambda: restart_events(self.fold.folder, state.step))
            if state.self_trainings:
                self._complete_labels(reporter)
            try:
                self._run_steps(reporter)
            except InputError as error:  # validation can meet a diverged network before the next loss does
                self._require_sound(error.notes[0].code != "not-a-number")
                raise
        return self.best or self.network.state_dict()

    def step(self) -> float:
        """Update the weights once, and return the mean loss over all processes."""
        settings, state = self.recipe.optimiser, self.state
        batch = self._batches.take(state.step)
        dropout_seed = hash((self.recipe.seed, self.fold.number, state.step)) + self.processes.rank
        torch.manual_seed(dropout_seed)
        frozen = state.done >= settings.freeze_norm_from
        for module in self.network.modules():
            module.training = not (frozen and isinstance(module, nn.BatchNorm3d))
        self.network.zero_grad()
        loss = self.loss_of(batch)
        self.scaler.scale(loss).backward()
        (mean_loss,) = averaged([loss.item()], self.processes)
        self._require_sound(math.isfinite(mean_loss))
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        if settings.clip_norm:
            nn.utils.clip_grad_norm_(self.network.parameters(), settings.clip_norm)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(settings, state.done)
            self.scaler.step(optimiser)
        self.scaler.update()
        average_statistics(self.network, self.processes)
        state.step += 1
        return mean_loss

    def loss_of(self, batch: Batch) -> Tensor:
        with devices.mixed_precision(self.device):
            logits = self._replica(batch.images, batch.stream)
        return self.loss(logits, batch)

    def _run_steps(self, reporter: Reporter) -> None:
        state, earlier_seconds = self.state, self.state.seconds
        schedule = Schedule(state.done, self.fold.budget)
        while state.done < 1:
            before = time.monotonic()
            loss = self._step_in_memory()
            now = time.monotonic()
            by_time = schedule.done_by_time(now - self._began, now - before)
            validate = (
                self.processes.is_leader and bool(self.fold.watched) and self._monitor.is_due(state.done)
            )
            # The seconds of work that will be unsaved after the next step, unless it is saved now.
            at_risk = now - self._saved + (now - before) + (self._monitor.seconds if validate else 0)
            by_time, save, stop = averaged(
                [by_time, at_risk >= checkpoints.CHECKPOINT_SECONDS, reporter.stop_requested()],
                self.processes,
            )
            state.seconds = earlier_seconds + now - self._began
            state.done = min(max(state.done, state.step / self.recipe.optimiser.steps, by_time), 1)
            self._log_loss(loss)
            if self.fold.tuning and int(state.done * self.recipe.split.checks) > state.checks:
                self._tune()
                save = True  # a check can take longer than a kill may cost
            relabel = state.self_trainings < sum(at <= state.done < 1 for at in self.recipe.self_training_at)
            state.self_trainings += relabel
            if stop or relabel or state.done == 1:
                self._save()
            elif save:
                self._save_unless_in_use(reporter)
            if stop and state.done < 1:
                raise KeyboardInterrupt
            if relabel:
                self._complete_labels(reporter)
            if validate or (state.done == 1 and self.processes.is_leader and self.fold.watched):
                self._validate()
            shown = "" if self._dice is None else f", validation Dice {self._dice:.3f}"
            reporter.progress(f"Step {state.step}, loss {loss:.3f}{shown}", state.done)

    def _step_in_memory(self) -> float:
        try:
            return self.step()
        except (RuntimeError, MemoryError) as error:
            if not (full := devices.full_device(error, self.device)):
                raise
            raise InputError(
                f"A step does not fit in the memory of {full}.",
                "Close other programs, or make the batch or the patch smaller.",
                code="memory",
                option="settings",
                example="batch=1",
            ) from error

    def _require_sound(self, sound: bool) -> None:
        kept = "The last good checkpoint is kept. " if self.checkpoint.exists() else ""
        require(
            sound,
            f"The loss diverged at step {self.state.step}.",
            f"{kept}Start again with a lower learning rate.",
            code="diverged",
            option="settings",
            example=f"learning_rate={self.recipe.optimiser.learning_rate / 4:g}",
        )

    def _save(self) -> None:
        def write() -> None:
            self._require_sound(all(value.isfinite().all() for value in self.network.state_dict().values()))
            save_checkpoint(self.checkpoint, self.state, self.network, self.optimisers, self.best)

        self.processes.on_leader(write)
        self._saved = time.monotonic()

    def _save_unless_in_use(self, reporter: Reporter) -> None:
        """Skip a checkpoint whose file is in use, since that is no reason to end the training."""
        try:
            self._save()
        except FileInUseError:
            self._saved = time.monotonic()
            if not self._told_in_use:
                reporter.notice(Note(f"{self.checkpoint} is open in another program, so it is saved later."))
            self._told_in_use = True

    def _tune(self) -> None:
        state, split = self.state, self.recipe.split
        state.checks = int(state.done * split.checks)
        score = self.processes.on_leader(
            lambda: mean_dice(self.network, self.fold.tuning, self.recipe, self.device)
        )
        self._log(tuning_dice=score)
        if score > state.best_dice:
            state.best_dice, state.best_check = score, state.checks
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        elif split.patience and state.checks - state.best_check >= split.patience:
            state.done = 1

    def _validate(self) -> None:
        self._dice = self._monitor.validate(self.network, self.state.step, self.state.done)
        if self._dice is not None:
            self._log(validation_dice=self._dice)

    def _complete_labels(self, reporter: Reporter) -> None:
        """Fill in the partial labels, afresh in each round, and keep them on disk for a resumed run."""
        home = self.fold.folder / f"model-labelled{self.state.self_trainings}"
        partial = [i for i, example in enumerate(self.fold.training) if is_partly_labelled(example)]

        def complete() -> None:
            for index in self.processes.share(partial):
                reporter.progress("Filling in missing labels", self.state.done)
                reporter.stop_if_requested()
                if not keep_if_whole(home / str(index)):
                    example = completed(self.network, self.fold.training[index], self.recipe, self.device)
                    save_example(example, home / str(index))

        self._batches.discard()
        self.processes.on_all(complete)
        for index in partial:
            self.source.examples[index] = load_example(home / str(index))
        if self.processes.is_leader:
            for earlier in set(self.fold.folder.glob("model-labelled*")) - {home}:
                shutil.rmtree(earlier, ignore_errors=True)

    def _log_loss(self, loss: float) -> None:
        state, logged = self.state, self._logged
        self._losses.append(loss)
        if (
            state.done == 1
            or state.done - logged.done >= 1 / _LOSS_POINTS
            or state.seconds - logged.seconds >= _LONGEST_LOG_GAP_SECONDS
        ):
            self._log(loss=fmean(self._losses))
            self._losses, self._logged = [], replace(state)

    def _log(self, **figures: float) -> None:
        if self.processes.is_leader:
            append_to_log(self.fold.folder, self.state.step, self.state.seconds, **figures)
            append_events(self.fold.folder, self.state.step, figures)
