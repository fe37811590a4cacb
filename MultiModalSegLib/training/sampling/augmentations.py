"""Changes to a patch's intensities. A recipe lists them by name, each with a `probability` and settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.messages import require
from MultiModalSegLib.schema import parse
from MultiModalSegLib.spatial.tensors import resample
from MultiModalSegLib.training.data.examples import merge_classes
from MultiModalSegLib.training.sampling.patches import Patch

Range = tuple[float, float]
_SEAM_VOXELS = (2, 5)
_REACH = 4  # the blurred outline is raised by this much, so that the seam lies outside the lesion


@dataclass(frozen=True)
class Augmentation:
    probability: float = 1.0

    def apply(self, patch: Patch, task: Task, rng: np.random.Generator) -> Patch:
        raise NotImplementedError


@dataclass(frozen=True)
class IntensityChange(Augmentation):
    each_input: bool = True  # draw afresh for each input, or change them all alike
    keep_background: bool = False  # voxels that were 0 stay 0, as around a stripped brain

    def apply(self, patch: Patch, task: Task, rng: np.random.Generator) -> Patch:
        groups = patch.images.split(1) if self.each_input else (patch.images,)
        images = torch.cat([self.change(group, rng) for group in groups])
        if self.keep_background:
            images *= patch.images.sign().abs_()
        return replace(patch, images=images)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        raise NotImplementedError


@dataclass(frozen=True)
class Noise(IntensityChange):
    sigma: Range = (0.0, 0.1)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        return images.add(gaussian_noise(images, rng), alpha=rng.uniform(*self.sigma))


@dataclass(frozen=True)
class GainAndShift(IntensityChange):
    gain: Range = (1.0, 1.0)
    shift: Range = (0.0, 0.0)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        return (images * rng.uniform(*self.gain)).add_(rng.uniform(*self.shift))


@dataclass(frozen=True)
class Gamma(IntensityChange):
    """For intensities from 0 up."""

    gamma: Range = (0.7, 1.4)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        return images.clamp(min=0).pow_(rng.uniform(*self.gamma))


@dataclass(frozen=True)
class ContrastCurve(IntensityChange):
    """A random curve over intensities from 0 to 1, which can reorder tissues as another sequence would."""

    knots: int = 5

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        levels = np.linspace(0, 1, 256)
        curve = np.interp(levels, np.linspace(0, 1, self.knots + 1), [0, *rng.uniform(0.15, 1, self.knots)])
        return torch.from_numpy(curve).to(images)[(images.clamp(0, 1) * (len(levels) - 1)).round_().long()]


@dataclass(frozen=True)
class Highlights(IntensityChange):
    """A gain on what is brighter than a `knee`, which makes bright lesions fainter or plainer."""

    knee: Range = (-0.5, 1.0)
    gain: Range = (0.55, 1.5)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        above = (images - rng.uniform(*self.knee)).relu_()
        return images.add(above, alpha=np.exp(rng.uniform(*np.log(self.gain))) - 1)


@dataclass(frozen=True)
class Blur(IntensityChange):
    sigma_voxels: Range = (0.5, 0.9)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        return blurred(images, rng.uniform(*self.sigma_voxels))


@dataclass(frozen=True)
class Sharpness(IntensityChange):
    """Blur or sharpen within the slices, as makers' filters do. An amount of -1 is the full blur."""

    amount: Range = (-1.0, 1.5)
    sigma_voxels: Range = (0.6, 1.3)

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        soft = blurred(images, rng.uniform(*self.sigma_voxels), dims=(-2, -1))
        return images.lerp(soft, -rng.uniform(*self.amount))


@dataclass(frozen=True)
class Shading(IntensityChange):
    """A smooth gain across the patch, as from a surface coil."""

    strength: float = 0.2
    zero: float = 0.0  # the value of no signal, which the gain leaves alone: about -4 in a z-scored brain

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        return (images - self.zero).mul_(smooth_field(images, 3, self.strength, rng).exp_()).add_(self.zero)


@dataclass(frozen=True)
class ThickSlices(IntensityChange):
    """Average slices together and interpolate back, mostly along z."""

    voxels: Range = (2.0, 6.0)
    share: float = 0.6  # of the inputs

    def change(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        if rng.random() >= self.share:
            return images
        steps = np.ones(3)
        steps[rng.choice(3, p=(0.7, 0.15, 0.15))] = rng.uniform(*self.voxels)
        fine = _grid_of(images)
        thick = fine.rescaled(steps)
        return resample(resample(images, fine, thick), thick, fine)


@dataclass(frozen=True)
class DropInputs(Augmentation):
    """Blank some of the inputs, so that the model can run on any subset."""

    def apply(self, patch: Patch, task: Task, rng: np.random.Generator) -> Patch:
        if len(patch.inputs) < 2:
            return patch
        subset = rng.integers(1, 2 ** len(patch.inputs) - 1)
        inputs = tuple(name for bit, name in enumerate(patch.inputs) if subset >> bit & 1)
        return _with_inputs(patch, inputs, task)


def _with_inputs(patch: Patch, inputs: tuple[str, ...], task: Task) -> Patch:
    """The other inputs are blank, and what only they tell apart is merged."""
    if len(inputs) == len(patch.inputs):
        return patch
    kept = torch.tensor([name in inputs for name in task.input_names]).to(patch.images)
    undivided = task.undivided_given(inputs)
    allowed = merge_classes(patch.allowed, task, undivided.region) if undivided else patch.allowed
    return Patch(patch.images * kept.view(-1, 1, 1, 1), patch.codes, allowed, inputs)


@dataclass(frozen=True)
class Renormalised(Augmentation):
    """For z-scored scans: scale two percentiles to 0 and 1, make the `changes`, and z-score the scan again.

    Only a patch is at hand, and its own z-score would be far from the scan's. So the scan's mean of 0 and
    variance of 1 are taken to move by as much as the patch's do.
    """

    percentiles: Range = (0.5, 99.5)
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(self._changes, "it needs some changes.")
        require(0 <= self.percentiles[0] < self.percentiles[1] <= 100, "percentiles must rise, up to 100.")

    @cached_property
    def _changes(self) -> list[Augmentation]:
        return build_augmentations(self.changes)

    def apply(self, patch: Patch, task: Task, rng: np.random.Generator) -> Patch:
        chosen = [change for change in self._changes if rng.random() < change.probability]
        if not chosen:
            return patch
        before = patch.images
        shares = torch.tensor(self.percentiles).to(before) / 100
        low, high = before[:, ::3, ::3, ::3].flatten(1).quantile(shares, dim=1).view(2, -1, 1, 1, 1)
        span = (high - low).clamp(min=1e-6)
        patch = replace(patch, images=(before - low) / span)
        for change in chosen:
            patch = change.apply(patch, task, rng)
        after = patch.images * span + low
        (old_variance, old_mean), (variance, mean) = (
            torch.var_mean(images, (1, 2, 3), keepdim=True) for images in (before, after)
        )
        deviation = (1 + variance - old_variance).clamp(min=0.25).sqrt()
        return replace(patch, images=(after - (mean - old_mean)) / deviation)


AUGMENTATIONS: dict[str, type[Augmentation]] = {
    "noise": Noise,
    "gain_and_shift": GainAndShift,
    "gamma": Gamma,
    "contrast_curve": ContrastCurve,
    "highlights": Highlights,
    "blur": Blur,
    "sharpness": Sharpness,
    "shading": Shading,
    "thick_slices": ThickSlices,
    "drop_inputs": DropInputs,
    "renormalised": Renormalised,
}


def build_augmentations(listed: Mapping[str, Mapping[str, Any]]) -> list[Augmentation]:
    for name in listed:
        require(
            name in AUGMENTATIONS, f"There is no augmentation {name!r}.", f"Use: {', '.join(AUGMENTATIONS)}."
        )
    return [parse(AUGMENTATIONS[name], settings, f"Augmentation {name}") for name, settings in listed.items()]


def gaussian_noise(like: Tensor, rng: np.random.Generator) -> Tensor:
    generator = torch.Generator(like.device).manual_seed(int(rng.integers(2**62)))
    return torch.randn(like.shape, generator=generator, device=like.device)


def smooth_field(like: Tensor, knots: int, sigma: float, rng: np.random.Generator) -> Tensor:
    """Random values at `knots` points along each axis, interpolated to the size of `like`."""
    fine = _grid_of(like)
    coarse = Grid.upright((knots,) * 3, np.divide(fine.shape_zyx, knots - 1))
    coarse.zyx_to_lps[:3, 3] = -0.5  # the outer knots lie on the patch's edges
    return resample(torch.from_numpy(rng.normal(0, sigma, (knots,) * 3)).to(like), coarse, fine)


def _grid_of(images: Tensor) -> Grid:
    depth, height, width = images.shape[-3:]
    return Grid.upright((depth, height, width))


def blurred(images: Tensor, sigma_voxels: float, dims: tuple[int, ...] = (-3, -2, -1)) -> Tensor:
    for dim in dims:
        index = torch.arange(images.shape[dim], device=images.device)
        squared = ((index[:, None] - index) / max(sigma_voxels, 1e-3)) ** 2
        weights = functional.normalize(torch.exp(-squared.clamp(max=25) / 2) * (squared < 25), p=1)
        images = (images.movedim(dim, -1) @ weights.T).movedim(-1, dim)
    return images.contiguous()


def grafted(host: Patch, donor: Patch, task: Task, rng: np.random.Generator) -> Patch:
    """The donor's structures and a rim of its tissue, wherever both show anything.

    The donor must have all of the host's inputs. A lesion is not set into a host with one input of several,
    as it may not show there.
    """
    if not set(host.inputs) <= set(donor.inputs) or len(host.inputs) == 1 < len(donor.inputs):
        return host
    donor = _with_inputs(donor, host.inputs, task)
    share = blurred(donor.may_be_structure().float(), rng.uniform(*_SEAM_VOXELS)).mul_(_REACH).clamp_(max=1)
    share *= (host.images.abs().amax(0) > 0) & (donor.images.abs().amax(0) > 0)
    codes = torch.where(share > 0.5, donor.codes + len(host.allowed), host.codes)
    allowed = np.concatenate([host.allowed, donor.allowed])
    return Patch(host.images.lerp(donor.images, share), codes, allowed, host.inputs)
