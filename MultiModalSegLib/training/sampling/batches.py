"""Drawing each step's batch. It depends only on the seed and the step's number, so runs resume exactly."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.distributed import SINGLE_PROCESS, ProcessGroup
from MultiModalSegLib.inference.devices import fast_dtype, memory_format
from MultiModalSegLib.messages import require
from MultiModalSegLib.training.data.examples import Example
from MultiModalSegLib.training.recipe import Recipe, Sampling
from MultiModalSegLib.training.sampling.augmentations import build_augmentations, grafted
from MultiModalSegLib.training.sampling.patches import Patch, cut_patch
from MultiModalSegLib.training.sampling.synthesis import synthesise

_MOST_REDRAWS = 20


@dataclass(frozen=True, eq=False)
class Batch:
    images: Tensor  # (N, inputs, Z, Y, X), with the network's context
    codes: Tensor  # (N, z, y, x), rows of `allowed`
    allowed: Tensor  # (codes of all the patches, classes)
    stream: int


class BatchSource:
    """Batches take the streams in turn. Each process draws an equal share of the batch, rounded up."""

    def __init__(
        self,
        examples: Sequence[Example],
        recipe: Recipe,
        context: int,
        device: torch.device,
        fold: int,
        processes: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self._rank, self._patches = processes.rank, -(-recipe.sampling.batch // processes.size)
        self._recipe, self._context, self._device, self._fold = recipe, context, device, fold
        self._augmentations = build_augmentations(recipe.augmentations)
        self.examples = list(examples)
        # Each way of labelling is drawn as often, so that a small data set is not drowned by a large one.
        self._kinds: dict[tuple[int, bool], dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._undivided: dict[int, list[int]] = defaultdict(list)  # by stream, if they have their own share
        wholly = [recipe.sampling.undivided is not None and _is_undivided(one) for one in examples]
        divided = {
            e.stream for e, whole in zip(examples, wholly, strict=True) if not whole and not e.is_negative
        }
        for index, example in enumerate(examples):
            if wholly[index] and example.stream in divided:
                self._undivided[example.stream].append(index)
                continue
            together = example.is_negative and len(example.inputs) > 1
            self._kinds[example.stream, example.is_negative][example.allowed[0].tobytes(), together].append(
                index
            )
        if synthesis := recipe.synthesis:
            require(
                not recipe.task.paired
                and {synthesis.source, synthesis.target} <= set(recipe.task.input_names),
                "synthesis needs two inputs of a task whose inputs are not paired.",
            )
        self._streams = sorted({example.stream for example in examples if not example.is_negative})

    def batch(self, step: int) -> Batch:
        rng = np.random.default_rng((self._recipe.seed, self._fold, step, self._rank))
        stream = self._streams[step % len(self._streams)]
        patches = [self._augmented(self._draw(stream, rng), rng) for _ in range(self._patches)]
        images = torch.empty(
            (len(patches), *patches[0].images.shape),
            dtype=fast_dtype(self._device),
            device=self._device,
            memory_format=memory_format(self._device),
        )
        for place, patch in zip(images, patches, strict=True):
            place.copy_(patch.images)
        firsts = np.cumsum([0, *(len(patch.allowed) for patch in patches[:-1])])
        codes = torch.stack(
            [self._inner(p.codes) + int(first) for p, first in zip(patches, firsts, strict=True)]
        )
        allowed = torch.from_numpy(np.concatenate([patch.allowed for patch in patches]))
        return Batch(images, codes, allowed.to(self._device), stream)

    def _draw(self, stream: int, rng: np.random.Generator) -> Patch:
        task, sampling, synthesis = self._recipe.task, self._recipe.sampling, self._recipe.synthesis
        negative = rng.random() < sampling.negatives and (stream, True) in self._kinds
        if (
            synthesis
            and task.streams[stream] == (synthesis.target,)
            and (source := task.stream_of([synthesis.source])) in self._streams
            and rng.random() < synthesis.share
        ):
            patch = synthesise(self._cut(self._pick(source, False, rng), sampling, rng), synthesis, task, rng)
        else:
            patch = self._cut(self._pick(stream, negative, rng), sampling, rng)
        if sampling.grafts and rng.random() < sampling.grafts:
            donor = self._cut(self._pick(stream, False, rng), replace(sampling, on_structure=1), rng)
            patch = grafted(patch, donor, task, rng)
        return self._joined(patch, rng) if rng.random() < sampling.out_of_place else patch

    def _pick(self, stream: int, negative: bool, rng: np.random.Generator) -> Example:
        if not negative and self._undivided[stream] and rng.random() < (self._recipe.sampling.undivided or 0):
            return self.examples[rng.choice(self._undivided[stream])]
        kinds = list(self._kinds[stream, negative].values())
        return self.examples[rng.choice(kinds[rng.integers(len(kinds))])]

    def _cut(self, example: Example, sampling: Sampling, rng: np.random.Generator) -> Patch:
        spacing_mm = np.array(self._recipe.preprocessing.spacing_mm or (1, 1, 1))
        stack = bool(self._recipe.preprocessing.in_plane_mm)
        for _ in range(_MOST_REDRAWS):
            patch = cut_patch(example, sampling, self._context, spacing_mm, rng, self._device, stack)
            if (
                not (sampling.skip_background and example.points)
                or self._inner(patch.may_be_structure()).any()
            ):
                break
        return patch

    def _joined(self, patch: Patch, rng: np.random.Generator) -> Patch:
        """Replace one end of the patch by background from any scan, as if the field of view went on."""
        donors = [example for example in self.examples if example.allowed[0].sum() == 1]
        if not donors:
            return patch
        sizes = np.array([example.codes.size for example in donors])  # wide scans hold most other anatomy
        anywhere = replace(
            self._recipe.sampling,
            on_structure=0,
            rotation_probability=0,
            skip_background=False,
            flip_axes=("z", "y", "x"),
        )
        donor = self._cut(donors[rng.choice(len(donors), p=sizes / sizes.sum())], anywhere, rng)
        other = donor.images * ~donor.may_be_structure() * rng.uniform(0.4, 1.2)
        axis = rng.choice(3, p=(0.6, 0.2, 0.2))
        side = patch.codes.shape[axis]
        length = round(side * rng.uniform(0.15, 0.7))
        start = 0 if rng.random() < 0.5 else side - length
        images, codes = patch.images.clone(), patch.codes.clone()
        images.narrow(axis + 1, start, length).copy_(other.narrow(axis + 1, (side - length) // 2, length))
        codes.narrow(axis, start, length).fill_(len(patch.allowed))
        return Patch(images, codes, np.concatenate([patch.allowed, donor.allowed[:1]]), patch.inputs)

    def _augmented(self, patch: Patch, rng: np.random.Generator) -> Patch:
        for augmentation in self._augmentations:
            if rng.random() < augmentation.probability:
                patch = augmentation.apply(patch, self._recipe.task, rng)
        return patch

    def _inner(self, codes: Tensor) -> Tensor:
        return codes[tuple(slice(self._context, size - self._context) for size in codes.shape)]


def _is_undivided(example: Example) -> bool:
    """Whether it marks a region, but none of the structures within."""
    return bool(example.points) and bool((example.allowed[list(example.points), 1:-1].sum(axis=1) > 1).all())


class BatchesAhead:
    """Draws the next batch during a step if `overlapped`. On a CPU the step needs every core."""

    def __init__(self, draw: Callable[[int], Batch], overlapped: bool) -> None:
        self._draw = draw
        self._pool = ThreadPoolExecutor(1) if overlapped else None
        self._started: dict[int, Future[Batch]] = {}

    def take(self, step: int) -> Batch:
        batch = self._started[step].result() if step in self._started else self._draw(step)
        self._started = {step + 1: self._pool.submit(self._draw, step + 1)} if self._pool else {}
        return batch

    def discard(self) -> None:
        """Drop the batch that was drawn ahead. Call this before the examples change."""
        for future in self._started.values():
            future.result()
        self._started = {}
