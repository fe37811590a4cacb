"""Losses that take partial labels: a voxel teaches a channel only where its label settles that channel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.data.task import BACKGROUND
from MultiModalSegLib.messages import require
from MultiModalSegLib.training.data.examples import Example, class_names
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.sampling.batches import Batch

_THESIS_EPSILON = 1e-7
REACH_VOXELS = 8


@dataclass(frozen=True, eq=False)
class Targets:
    """One batch's prediction beside its labels. Voxels are flattened, and tables have a row for each code."""

    logits: Tensor  # (channels, voxels)
    codes: Tensor  # (voxels,)
    possible: Tensor  # (codes, channels): a voxel of this code may belong to the channel
    certain: Tensor  # (codes, channels): it must
    exclusive: bool

    @cached_property
    def probabilities(self) -> Tensor:
        return self.logits.softmax(0) if self.exclusive else self.logits.sigmoid()

    @cached_property
    def truth(self) -> Tensor:
        return self.per_voxel(self.certain)

    @cached_property
    def known(self) -> Tensor | None:
        """Where the label settles a channel; None if it does so everywhere."""
        return None if self.possible.equal(self.certain) else self.per_voxel(1 - self.possible + self.certain)

    def where_known(self, values: Tensor) -> Tensor:
        return values if self.known is None else values * self.known

    def per_voxel(self, table: Tensor) -> Tensor:
        return table.T.gather(1, self.codes.expand(table.shape[1], -1))

    def dice(self, epsilon: float, squared: bool = False) -> Tensor:
        """The soft Dice of each channel, over the whole batch."""
        predicted = self.where_known(self.probabilities.square() if squared else self.probabilities)
        overlap = (self.probabilities * self.truth).sum(1)
        return (2 * overlap + epsilon) / (predicted.sum(1) + self.truth.sum(1) + epsilon)


def weighted_terms(recipe: Recipe) -> dict[str, float]:
    for term in recipe.loss:
        require(term in TERMS, f"There is no loss {term!r}.", f"Use any of: {', '.join(TERMS)}.")
    require(any(recipe.loss.values()), "The recipe's loss has no term with a weight.")
    return {term: weight for term, weight in recipe.loss.items() if weight}


class Loss:
    """The weighted sum of the terms that a recipe names."""

    def __init__(self, recipe: Recipe, examples: Sequence[Example], device: torch.device) -> None:
        task, names = recipe.task, recipe.outputs.names(recipe.task)
        self._weights = weighted_terms(recipe)
        self._exclusive = recipe.outputs.activation == "softmax"
        classes = [
            BACKGROUND if name in recipe.outputs.left_out(task) else name for name in class_names(task)
        ]
        membership = [[name in task.parts(channel) for channel in names] for name in classes]
        self.membership = torch.tensor(membership, dtype=torch.float32, device=device)  # (classes, channels)
        self.foreground = torch.tensor([name != BACKGROUND for name in names], device=device)
        self.examples = examples

    def __call__(self, logits: Tensor, batch: Batch) -> Tensor:
        possible, certain = self.tables(batch.allowed)
        flat = _ChannelsFirst.apply(logits)
        targets = Targets(flat, batch.codes.flatten().long(), possible, certain, self._exclusive)
        return torch.stack([w * TERMS[term](self, targets, batch) for term, w in self._weights.items()]).sum()

    def tables(self, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """For each code and channel, whether the voxel may belong to it, and whether it must."""
        allowed = allowed.to(self.membership)
        return (allowed @ self.membership > 0).float(), (allowed @ (1 - self.membership) == 0).float()

    @cached_property
    def class_weights(self) -> Tensor:
        """One minus each channel's share of the training voxels (the thesis' equation 32)."""
        voxels = torch.zeros_like(self.membership[0])
        for example in self.examples:
            counts = np.bincount(np.asarray(example.codes).ravel(), minlength=len(example.allowed))
            voxels += torch.from_numpy(counts).to(voxels) @ self.tables(torch.from_numpy(example.allowed))[1]
        return 1 - voxels / sum(example.codes.size for example in self.examples)


class _ChannelsFirst(torch.autograd.Function):
    """(N, C, Z, Y, X) to float32 (C, voxels), with the gradient given back in the layout of the input.

    A gradient in another layout than the network's makes its backward pass half as fast on a CPU.
    """

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, logits: Tensor) -> Tensor:
        context.save_for_backward(logits)
        return logits.transpose(0, 1).to(torch.float32, memory_format=torch.contiguous_format).flatten(1)

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: Tensor) -> Tensor:
        (logits,) = context.saved_tensors  # type: ignore[attr-defined]
        return torch.empty_like(logits).copy_(gradient.view(logits.transpose(0, 1).shape).transpose(0, 1))


def _dice(loss: Loss, targets: Targets, batch: Batch) -> Tensor:
    """One minus the mean soft Dice of the channels other than the background."""
    return 1 - targets.dice(epsilon=1.0)[loss.foreground].mean()


def _squared_dice(loss: Loss, targets: Targets, batch: Batch) -> Tensor:
    """Milletari's soft Dice, with squares in the denominator, as a mean over all the channels."""
    return 1 - targets.dice(epsilon=1e-5, squared=True).mean()


def _weighted_dice(loss: Loss, targets: Targets, batch: Batch) -> Tensor:
    """The thesis' equations 30 and 31."""
    return _class_weighted(loss, targets.dice(_THESIS_EPSILON))


def _boundary_dice(loss: Loss, targets: Targets, batch: Batch) -> Tensor:
    """As the weighted Dice, with each voxel counting inversely to its distance from the true surface."""
    truth = targets.truth
    weights = targets.where_known(nearness_to_surface(truth.bool().view(-1, *batch.codes.shape)).flatten(1))
    predicted = weights * targets.probabilities
    overlap, sizes = (predicted * truth).sum(1), predicted.sum(1) + (weights * truth).sum(1)
    return _class_weighted(loss, (2 * overlap + _THESIS_EPSILON) / (sizes + _THESIS_EPSILON))


def _class_weighted(loss: Loss, dice: Tensor) -> Tensor:
    return (loss.class_weights * (1 - dice)).sum() / loss.class_weights.sum()


def _cross_entropy(loss: Loss, targets: Targets, batch: Batch) -> Tensor:
    if targets.exclusive:  # of being any one of the allowed classes
        return -((targets.probabilities * targets.per_voxel(targets.possible)).sum(0) + 1e-12).log().mean()
    return functional.binary_cross_entropy_with_logits(targets.logits, targets.truth, targets.known)


TERMS: dict[str, Callable[[Loss, Targets, Batch], Tensor]] = {
    "dice": _dice,
    "squared_dice": _squared_dice,
    "weighted_dice": _weighted_dice,
    "boundary_dice": _boundary_dice,
    "cross_entropy": _cross_entropy,
}


def nearness_to_surface(masks: Tensor) -> Tensor:
    """One over the city-block distance to the other side of each (..., z, y, x) mask, up to `REACH_VOXELS`.

    Growing the masks stays on the device, where an exact distance transform would stall each step.
    """
    inside, outside = masks, ~masks
    distance = torch.ones_like(masks, dtype=torch.uint8)
    for _ in range(REACH_VOXELS - 1):
        inside, outside = _grown(inside), _grown(outside)
        distance += inside ^ outside
    return 1 / distance


def _grown(masks: Tensor) -> Tensor:
    grown = masks.clone()
    for dim in (-3, -2, -1):
        length = masks.shape[dim] - 1
        grown.narrow(dim, 1, length).logical_or_(masks.narrow(dim, 0, length))
        grown.narrow(dim, 0, length).logical_or_(masks.narrow(dim, 1, length))
    return grown
