"""Drawing each step's batch. A step's randomness depends only on the seed and its number, so runs resume exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.inference.devices import fast_dtype, memory_format
from MultiModalSegLib.training.augmentations import build_augmentations
from MultiModalSegLib.training.examples import Example
from MultiModalSegLib.training.patches import Patch, cut_patch
from MultiModalSegLib.training.recipe import Recipe

_MOST_REDRAWS = 20


@dataclass(frozen=True, eq=False)
class Batch:
    images: Tensor  # (N, inputs, Z, Y, X), with the network's context
    codes: Tensor  # (N, z, y, x), rows of `allowed`
    allowed: Tensor  # (codes of all the patches, classes)
    stream: int


class BatchSource:
    """Batches take the streams in turn."""

    def __init__(
        self, examples: Sequence[Example], recipe: Recipe, context: int, device: torch.device, fold: int
    ) -> None:
        self._recipe, self._context, self._device, self._fold = recipe, context, device, fold
        self._augmentations = build_augmentations(recipe.augmentations)
        self._examples = examples
        self._streams = sorted({example.stream for example in examples if not example.is_negative})

    def batch(self, step: int) -> Batch:
        rng = np.random.default_rng((self._recipe.seed, self._fold, step))
        stream = self._streams[step % len(self._streams)]
        patches = [self._augmented(self._draw(stream, rng), rng) for _ in range(self._recipe.sampling.batch)]
        images = torch.stack([patch.images for patch in patches])
        images = images.to(fast_dtype(self._device), memory_format=memory_format(self._device))
        firsts = np.cumsum([0, *(len(patch.allowed) for patch in patches[:-1])])
        codes = torch.stack(
            [self._inner(p.codes) + int(first) for p, first in zip(patches, firsts, strict=True)]
        )
        allowed = torch.from_numpy(np.concatenate([patch.allowed for patch in patches]))
        return Batch(images, codes, allowed.to(self._device), stream)

    def _draw(self, stream: int, rng: np.random.Generator) -> Patch:
        sampling = self._recipe.sampling
        own = [example for example in self._examples if example.stream == stream]
        negative = rng.random() < sampling.negatives and any(example.is_negative for example in own)
        return self._cut([example for example in own if example.is_negative == negative], rng)

    def _cut(self, examples: Sequence[Example], rng: np.random.Generator) -> Patch:
        sampling = self._recipe.sampling
        spacing_mm = np.array(self._recipe.preprocessing.spacing_mm or (1, 1, 1))
        example = examples[rng.integers(len(examples))]
        for _ in range(_MOST_REDRAWS):
            patch = cut_patch(example, sampling, self._context, spacing_mm, rng, self._device)
            structures = torch.tensor(list(example.points), device=self._device)
            if not sampling.skip_background or torch.isin(self._inner(patch.codes), structures).any():
                break
        return patch

    def _augmented(self, patch: Patch, rng: np.random.Generator) -> Patch:
        for augmentation in self._augmentations:
            if rng.random() < augmentation.probability:
                patch = augmentation.apply(patch, self._recipe.task, rng)
        return patch

    def _inner(self, codes: Tensor) -> Tensor:
        return codes[tuple(slice(self._context, size - self._context) for size in codes.shape)]
