"""Training one network on arrays."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.inference import devices
from MultiModalSegLib.models.weights import build_network
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.schema import require
from MultiModalSegLib.training.batches import BatchSource
from MultiModalSegLib.training.checkpoints import Standing, load_checkpoint, save_checkpoint
from MultiModalSegLib.training.examples import Example, load_example, save_example
from MultiModalSegLib.training.losses import Loss
from MultiModalSegLib.training.optimisers import build_optimisers, learning_rate
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.self_training import completed, is_partly_labelled
from MultiModalSegLib.training.tuning import mean_dice

_CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Fold:
    number: int
    training: Sequence[Example]
    tuning: Sequence[Example]
    folder: Path  # for its checkpoint and log
    seconds: float | None  # its share of the time budget


class Trainer:
    """Goes on from the fold's checkpoint if there is one."""

    def __init__(self, recipe: Recipe, fold: Fold, device: torch.device) -> None:
        self.recipe, self.fold, self.device = recipe, fold, device
        torch.manual_seed(recipe.seed * 1000 + fold.number)
        self.network = build_network(recipe.network, recipe.task, recipe.outputs)
        multiple = self.network.size_multiple
        require(
            all(side % multiple == 0 for side in recipe.sampling.patch),
            f"Each side of the patch must be a multiple of {multiple} for network {recipe.network.name}.",
        )
        require(
            not recipe.self_training_at or recipe.outputs.activation == "softmax",
            "self_training_at needs softmax outputs.",
        )
        self.network.to(device, memory_format=devices.memory_format(device))  # type: ignore[call-overload]
        self.optimisers = build_optimisers(self.network, recipe.optimiser)
        self.scaler = torch.amp.GradScaler(device.type, enabled=devices.fast_dtype(device) == torch.float16)
        self.loss = Loss(recipe, fold.training, device)
        self.checkpoint = fold.folder / "checkpoint.safetensors"
        self.best: dict[str, Tensor] = {}
        self.standing = Standing()
        if self.checkpoint.exists():
            self.standing, self.best = load_checkpoint(self.checkpoint, self.network, self.optimisers)
        self.source = BatchSource(fold.training, recipe, self.network.context, device, fold.number)
        if self.standing.self_trainings:
            self._complete_labels()

    def run(self, reporter: Reporter) -> dict[str, Tensor]:
        """The finished weights: the best on the tuning cases if there are any, else the last."""
        standing, losses = self.standing, []
        started, saved_seconds = time.monotonic() - standing.seconds, standing.seconds
        while standing.done < 1:
            losses.append(self.step())
            standing.seconds = time.monotonic() - started
            by_time = standing.seconds / self.fold.seconds if self.fold.seconds else 0
            standing.done = min(max(standing.step / self.recipe.optimiser.steps, by_time), 1)
            if self.fold.tuning and int(standing.done * self.recipe.split.checks) > standing.checks:
                self._check()
            if standing.self_trainings < sum(at <= standing.done < 1 for at in self.recipe.self_training_at):
                reporter.progress("Filling in missing labels", standing.done)
                standing.self_trainings += 1
                self._complete_labels()
            reporter.progress(f"Step {standing.step}, loss {losses[-1]:.3f}", standing.done)
            if standing.done == 1 or standing.seconds - saved_seconds >= _CHECKPOINT_SECONDS:
                save_checkpoint(self.checkpoint, standing, self.network, self.optimisers, self.best)
                self._log(loss=sum(losses) / len(losses))
                saved_seconds, losses = standing.seconds, []
        return self.best or self.network.state_dict()

    def step(self) -> float:
        settings, standing = self.recipe.optimiser, self.standing
        batch = self.source.batch(standing.step)
        torch.manual_seed(hash((self.recipe.seed, self.fold.number, standing.step)))  # for dropout
        frozen = standing.done >= settings.freeze_norm_from
        for module in self.network.modules():
            module.training = not (frozen and isinstance(module, nn.BatchNorm3d))
        self.network.zero_grad()
        with devices.mixed_precision(self.device):
            logits = self.network(batch.images, batch.stream)
        loss = self.loss(logits, batch)
        if not loss.isfinite():
            raise InputError(
                f"The loss diverged at step {standing.step}. Train into a new folder with a lower rate, "
                f"such as --set learning_rate={settings.learning_rate / 4:g}."
            )
        self.scaler.scale(loss).backward()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        if settings.clip_norm:
            nn.utils.clip_grad_norm_(self.network.parameters(), settings.clip_norm)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(settings, standing.done)
            self.scaler.step(optimiser)
        self.scaler.update()
        standing.step += 1
        return loss.item()

    def _check(self) -> None:
        standing, split = self.standing, self.recipe.split
        standing.checks = int(standing.done * split.checks)
        score = mean_dice(self.network, self.fold.tuning, self.recipe, self.device)
        self._log(tuning_dice=score)
        if score > standing.best_dice:
            standing.best_dice, standing.best_check = score, standing.checks
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        elif split.patience and standing.checks - standing.best_check >= split.patience:
            standing.done = 1

    def _complete_labels(self) -> None:
        """Made afresh from the given labels in each round, and kept on disk for a resumed run."""
        for index, example in enumerate(self.fold.training):
            if is_partly_labelled(example):
                folder = self.fold.folder / f"model-labelled{self.standing.self_trainings}" / str(index)
                if not folder.exists():
                    save_example(completed(self.network, example, self.recipe, self.device), folder)
                self.source.examples[index] = load_example(folder)

    def _log(self, **figures: float) -> None:
        self.fold.folder.mkdir(parents=True, exist_ok=True)
        entry = {"step": self.standing.step, "seconds": round(self.standing.seconds, 1), **figures}
        with (self.fold.folder / "log.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")
