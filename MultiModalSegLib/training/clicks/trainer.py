"""Training a click model. It shares the loop, the patches and the checkpoints with every other network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.distributed import ProcessGroup
from MultiModalSegLib.inference import devices
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.weights import load_member
from MultiModalSegLib.networks.clicks import Prompt
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.clicks.guesses import hindered_guess, with_guess
from MultiModalSegLib.training.clicks.simulation import (
    Truth,
    possible_classes,
    simulated_click,
    spoilt_labels,
    target_table,
)
from MultiModalSegLib.training.data.examples import keep_if_whole, load_example, save_example
from MultiModalSegLib.training.loop import Fold, Trainer
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.sampling.batches import Batch, BatchSource

_SECOND_CLICKS_FROM = 0.15  # the share of the run after which the network also meets its own mistakes
_SMALL_VOXELS = 300  # errors below this size weigh less
_ENTROPY_WEIGHT = 0.7
_CLASS_WEIGHT = 0.2


class ClickTrainer(Trainer):
    def __init__(self, recipe: Recipe, fold: Fold, device: torch.device, processes: ProcessGroup) -> None:
        assert recipe.clicks
        super().__init__(recipe, replace(fold, watched=(), tuning=()), device, processes)
        self._settings = recipe.clicks
        self._targets = target_table(recipe.task).to(device)

    def run(self, reporter: Reporter) -> dict[str, Tensor]:
        if self.state.done < 1:
            self._add_guesses(reporter)
        return super().run(reporter)

    def _add_guesses(self, reporter: Reporter) -> None:
        """Pair each example with each of its guesses, which are kept on disk for a resumed run."""
        recipe, examples, count = self.recipe, self.fold.training, self._targets.shape[1]
        model = find_model(self._settings.errors_from) if self._settings.errors_from else None
        networks = [load_member(model.spec, path) for path in model.weights_files] if model else []
        hindrances = np.linspace(0, 1, self._settings.guesses if model else 1)
        pairs = [(index, number) for index in range(len(examples)) for number in range(len(hindrances))]
        folders = {pair: self.fold.folder / "guesses" / "{}-{}".format(*pair) for pair in pairs}

        def guess_all() -> None:
            for index, number in self.processes.share(pairs):
                reporter.progress("Making wrong labels to correct", self.state.done)
                reporter.stop_if_requested()
                if keep_if_whole(folders[index, number]):
                    continue
                example, rng = examples[index], np.random.default_rng((recipe.seed, index, number))
                guess = np.zeros(example.codes.shape, np.uint8)
                if model:
                    network = networks[rng.integers(len(networks))]
                    guess = hindered_guess(
                        example, recipe, model.spec, network, hindrances[number], rng, self.device
                    )
                save_example(with_guess(example, guess, count), folders[index, number])

        self.processes.on_all(guess_all)
        paired = [load_example(folder) for folder in folders.values()]
        self.source = BatchSource(paired, recipe, 0, self.device, self.fold.number, self.processes)

    def loss_of(self, batch: Batch) -> Tensor:
        rng = np.random.default_rng(
            (self.recipe.seed, self.fold.number, self.state.step, self.processes.rank, 1)
        )
        possible = possible_classes(batch.allowed)
        truths = [Truth(codes.long(), possible) for codes in batch.codes]
        labels = [
            spoilt_labels(truth, scans.float(), self._targets, bool(self._settings.errors_from), rng)
            for truth, scans in zip(truths, batch.images, strict=True)
        ]
        if self.state.done >= _SECOND_CLICKS_FROM and (half := len(labels) // 2):
            with torch.no_grad(), devices.mixed_precision(self.device):
                prompt = self._prompt(truths[:half], labels[:half], rng)
                labels[:half] = _corrected(prompt, self.network(batch.images[:half], batch.stream, prompt))
        prompt = self._prompt(truths, labels, rng)
        with devices.mixed_precision(self.device):
            outputs = self._replica(batch.images, batch.stream, prompt)
        return _loss(outputs, prompt, truths)

    def _prompt(self, truths: Sequence[Truth], labels: Sequence[Tensor], rng: np.random.Generator) -> Prompt:
        clicks = [simulated_click(*pair, self._targets, rng) for pair in zip(truths, labels, strict=True)]
        return Prompt(
            torch.stack(list(labels)),
            torch.stack([click.members for click in clicks]),
            torch.tensor([click.adds for click in clicks], device=self.device),
            torch.stack([click.point_zyx for click in clicks]),
        )


def _corrected(prompt: Prompt, outputs: Tensor) -> list[Tensor]:
    """The labels after each click, more roughly than `refine` makes them."""
    labels = []
    for classes, members, adds, own in zip(prompt.classes, prompt.members, prompt.adds, outputs, strict=True):
        changed = (members[classes] != adds) & ((own[0] > 0) == adds)
        scores = own[1:].movedim(0, -1)[changed].masked_fill(members != adds, -torch.inf)
        labels.append(classes.masked_scatter(changed, scores.argmax(1)))
    return labels


def _loss(outputs: Tensor, prompt: Prompt, truths: Sequence[Truth]) -> Tensor:
    """A click only adds or only removes, so only the voxels that it could change count."""
    open_voxels, errors, wrong_codes = [], [], []
    for truth, inside, members, adds in zip(truths, prompt.inside, prompt.members, prompt.adds, strict=True):
        surely_in, surely_out = truth.sides(members)
        open_voxels.append((inside != adds) & (surely_in | surely_out)[truth.codes])
        errors.append(open_voxels[-1] & (surely_in if adds else surely_out)[truth.codes])
        wrong_codes.append(truth.codes[errors[-1]])
    could, should = torch.stack(open_voxels).flatten(1).float(), torch.stack(errors).flatten(1).float()
    logits, class_logits = outputs.movedim(1, -1).split([1, outputs.shape[1] - 1], -1)
    change = logits.flatten(1) * torch.where(prompt.adds, 1, -1)[:, None]
    sizes, changed = should.sum(1), change.sigmoid() * could
    entropy = functional.binary_cross_entropy_with_logits(change, should, could, reduction="none").sum(1)
    dice = (2 * (changed * should).sum(1) + 1) / (changed.sum(1) + sizes + 1)
    # The classes matter only where a voxel changes.
    chances = class_logits[torch.stack(errors)].softmax(1) * truths[0].possible[torch.cat(wrong_codes)]
    class_entropy = -(chances.sum(1) + 1e-6).log().sum() / (sizes.sum() + _SMALL_VOXELS)
    return (
        _ENTROPY_WEIGHT * entropy / (sizes + _SMALL_VOXELS) + 1 - dice
    ).mean() + _CLASS_WEIGHT * class_entropy
