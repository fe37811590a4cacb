"""Spoiling a patch's labels, and clicking on them as a user would."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.training.sampling.augmentations import blurred, smooth_field

_FROM_GUESS = 0.7  # the share of patches that start from the model's guess, not from the true labels
_EMPTY = 0.05  # the share in which nothing was found
_MISTAKES = (0.35, 1.6)  # the mean number that is added to a guess, and to the true labels
_TO_NEIGHBOUR = 0.8  # the share of lost pieces that go to a class beside them, not to the background
_BLOB_VOXELS = (3, 18)  # radii
_CARELESS = 0.15  # the share of clicks that fall anywhere in the error
_OFF = 0.35  # the share of clicks that are moved
_OFF_VOXELS = 1.0  # the deviation of that move along each axis


@dataclass(frozen=True, eq=False)
class Truth:
    """What one patch's labels say. They may be partial."""

    codes: Tensor  # (z, y, x), rows of `possible`
    possible: Tensor  # (codes, classes): a voxel of this code may have the class

    def sides(self, members: Tensor) -> tuple[Tensor, Tensor]:
        """For each code: whether it is surely inside the classes `members`, and whether surely outside."""
        return ~(self.possible & ~members).any(-1), ~(self.possible & members).any(-1)

    def error(self, classes: Tensor, members: Tensor, adds: bool) -> Tensor:
        """Where `classes` surely lack the members or, if not `adds`, have them wrongly."""
        inside, outside = self.sides(members)
        return inside[self.codes] & ~members[classes] if adds else outside[self.codes] & members[classes]


@dataclass(frozen=True, eq=False)
class SimulatedClick:
    members: Tensor
    adds: bool
    point_zyx: Tensor


def possible_classes(allowed: Tensor) -> Tensor:
    """An example's table `allowed`, with healthy tissue as background."""
    possible = allowed[:, :-1].clone()
    possible[:, 0] |= allowed[:, -1]
    return possible


def target_table(task: Task) -> Tensor:
    """For each structure and region, which classes make it up."""
    rows = [[False, *(s in task.parts(name) for s in task.structure_names)] for name in task.scored_names]
    return torch.tensor(rows)


def spoilt_labels(
    truth: Truth, scans: Tensor, targets: Tensor, guessed: bool, rng: np.random.Generator
) -> Tensor:
    """Classes with mistakes in them. The codes hold the guess, as `with_guess` put it there."""
    count = truth.possible.shape[1]
    rows = torch.arange(len(truth.possible), device=scans.device)
    if rng.random() < _EMPTY:
        return torch.zeros_like(truth.codes)
    if from_guess := guessed and rng.random() < _FROM_GUESS:
        classes = (rows % count)[truth.codes]
    else:  # where the labels leave a choice, the guess makes it
        agrees = truth.possible[rows, rows % count]
        classes = torch.where(agrees, rows % count, truth.possible.byte().argmax(1))[truth.codes]
    for _ in range(rng.poisson(_MISTAKES[0]) if from_guess else 1 + rng.poisson(_MISTAKES[1] - 1)):
        classes = _with_mistake(classes, scans, targets, rng)
    return classes


def _with_mistake(classes: Tensor, scans: Tensor, targets: Tensor, rng: np.random.Generator) -> Tensor:
    """Move an outline, lose or misname a piece, or add a false one."""
    count = targets.shape[1]
    present = torch.bincount(classes[::2, ::2, ::2].flatten(), minlength=count) > 0
    choices = targets[(targets & present).any(1)]
    members = choices[rng.integers(len(choices))] if len(choices) else targets[rng.integers(len(targets))]
    inside, own = members[classes], int(rng.choice(members.nonzero().flatten().tolist()))
    other = _neighbour(classes, inside, rng) if rng.random() < _TO_NEIGHBOUR else 0
    kind = rng.choice(("outline", "lost", "whole", "false"), p=(0.3, 0.3, 0.1, 0.3))
    if kind == "whole":
        return classes.masked_fill(inside, other)
    if kind == "outline":
        soft = blurred(inside.float(), rng.uniform(1, 3.5))
        moved = soft > (0.5 + smooth_field(soft, int(rng.integers(3, 8)), 0.25, rng)).clamp_(0.04, 0.99)
        return classes.masked_fill(inside & ~moved, other).masked_fill_(moved & ~inside, own)
    centre = _any_voxel(inside, rng)
    if kind == "lost":
        return classes.masked_fill(inside & _blob(scans, centre, rng), other)
    centre = (centre + rng.normal(0, 5, 3)).clip(0, np.subtract(classes.shape, 1)).astype(int)
    return classes.masked_fill(~inside & _blob(scans, centre, rng), own)


def _neighbour(classes: Tensor, inside: Tensor, rng: np.random.Generator) -> int:
    """A class that touches `inside`. One that touches little of it still has a fair chance."""
    beside = (blurred(inside.float(), 1) > 0.05) & ~inside
    chances = torch.bincount(classes[beside], minlength=1).double().sqrt().cpu().numpy() + 1e-6
    return int(rng.choice(len(chances), p=chances / chances.sum()))


def _any_voxel(mask: Tensor, rng: np.random.Generator) -> np.ndarray:
    voxels = mask[::2, ::2, ::2].nonzero()
    return 2 * voxels[rng.integers(len(voxels))].cpu().numpy() if len(voxels) else rng.integers(mask.shape)


def _blob(scans: Tensor, centre: np.ndarray, rng: np.random.Generator) -> Tensor:
    """A ragged ball that prefers tissue like its centre's, as a network's mistakes do."""
    radii = np.exp(rng.uniform(*np.log(_BLOB_VOXELS)) + rng.normal(0, 0.25, 3))
    scan = scans[rng.integers(len(scans))]
    unlike = (scan - scan[*centre]).abs_() / (scan[::3, ::3, ::3].std() + 1e-3)
    cost = _squared_distances(scan, centre, radii) + blurred(unlike.clamp_(max=2), 1) * rng.uniform(0, 1.2)
    return cost + smooth_field(scan, 9, 0.25, rng) < 1.2


def _squared_distances(like: Tensor, centre: np.ndarray, radii: np.ndarray) -> Tensor:
    z, y, x = (
        ((torch.arange(size, device=like.device) - float(at)) / float(radius)).square()
        for size, at, radius in zip(like.shape, centre, radii, strict=True)
    )
    return z[:, None, None] + y[:, None] + x


def simulated_click(
    truth: Truth, classes: Tensor, targets: Tensor, rng: np.random.Generator
) -> SimulatedClick:
    """Mostly deep in a large error, and away from the patch's faces, since a real click is at its centre."""
    count = targets.shape[1]
    middle = tuple(slice(size // 6, size - size // 6) for size in classes.shape)
    pairs = (truth.codes[middle] * count + classes[middle]).flatten()
    voxels = torch.bincount(pairs, minlength=truth.possible.numel()).view(-1, count).float()
    inside, outside = truth.sides(targets[:, None])
    missing, wrong = (inside.float() @ voxels * ~targets).sum(1), (outside.float() @ voxels * targets).sum(1)
    chances = torch.stack([wrong, missing]).flatten().double().cpu().numpy() + 1e-6
    adds, target = divmod(int(rng.choice(len(chances), p=chances / chances.sum())), len(targets))
    error = truth.error(classes, targets[target], bool(adds)).float()
    if rng.random() < _CARELESS:
        depth = smooth_field(error, 12, 1, rng).exp_()
    else:
        depth = blurred(error, 1.2) + blurred(error, 3.5)
    depth = (depth * error)[middle]
    point = np.add(np.unravel_index(int(depth.argmax()), depth.shape), [part.start for part in middle])
    if rng.random() < _OFF:
        point = np.rint(point + rng.normal(0, _OFF_VOXELS, 3)).clip(0, np.subtract(error.shape, 1))
    return SimulatedClick(targets[target], bool(adds), torch.from_numpy(point).long().to(classes.device))
