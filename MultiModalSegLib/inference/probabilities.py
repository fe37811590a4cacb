"""What a model believes about each voxel, and how beliefs are averaged and turned into labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Task, Undivided
from MultiModalSegLib.data.volume import Box, Shape, blocks, bounding_box
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.frames import (
    Frame,
    covering_box,
    frame_of,
    resample,
    scan_voxels_in_one,
    sources_of,
    within,
)

_BLOCK_SIDE = 64


@dataclass(frozen=True, eq=False)
class Probabilities:
    values: Tensor  # (channels, z, y, x)
    frame: Frame
    task: Task
    outputs: Outputs

    @staticmethod
    def from_logits(logits: Tensor, frame: Frame, task: Task, outputs: Outputs) -> "Probabilities":
        if outputs.activation == "sigmoid":
            return Probabilities(logits.sigmoid(), frame, task, outputs)
        return Probabilities(logits.softmax(0), frame, task, outputs).as_outputs(Outputs())

    def as_outputs(self, outputs: Outputs) -> "Probabilities":
        """The same belief in other channels: classes add up to regions, and healthy tissue is background."""
        own, wanted = self.outputs.names(self.task), outputs.names(self.task)
        if own == wanted:
            return self
        exclusive = self.outputs.activation == "softmax"
        channels = []
        for name in wanted:
            parts = (BACKGROUND, HEALTHY) if name == BACKGROUND else self.task.parts(name)
            indices = [i for i, channel in enumerate(own) if channel in (parts if exclusive else (name,))]
            if not indices:
                raise InputError("These models predict different regions, so they cannot form an ensemble.")
            channels.append(self.values[indices].sum(0))
        return replace(self, values=torch.stack(channels), outputs=outputs)

    def like(self, other: "Probabilities", outputs: Outputs) -> Tensor:
        """The values of `outputs`, on the other's frame and device."""
        return resample(self.as_outputs(outputs).values.to(other.values), self.frame, other.frame)

    def cropped(self, box: Box) -> "Probabilities":
        return replace(self, values=self.values[:, *box], frame=within(self.frame, box))

    def any_structure(self) -> Tensor:
        return self.values.amax(0) if self.outputs.activation == "sigmoid" else 1 - self.values[0]

    @property
    def _class_values(self) -> np.ndarray:
        dtype = np.min_scalar_type(max(structure.value for structure in self.task.written_structures))
        return np.array([0, *(structure.value for structure in self.task.structures)], dtype)

    def labels(self, undivided: Undivided | None = None) -> np.ndarray:
        names = self.outputs.names(self.task)
        dtype = self._class_values.dtype
        if undivided:
            region = self.as_outputs(Outputs("sigmoid", (undivided.region,))).values[0]
            return (region > 0.5).cpu().numpy().astype(dtype) * dtype.type(undivided.structure.value)
        if self.outputs.activation == "softmax":
            return self._class_values[_strongest(self.values)]
        labels = np.zeros(self.values.shape[1:], dtype)
        for index, name in enumerate(names):  # each region paints the part that no later one covers
            later = {part for inner in names[index + 1 :] for part in self.task.parts(inner)}
            own = next(part for part in self.task.parts(name) if part not in later)
            labels[(self.values[index] > 0.5).cpu().numpy()] = self.task.values(own)[0]
        return labels

    def labels_on_scan(self, shape_zyx: Shape, undivided: Undivided | None) -> np.ndarray:
        """Labels on the scan's upright grid. Probabilities are interpolated, so edges are not staircases."""
        coarse = self.labels(undivided)
        labels = np.zeros(shape_zyx, coarse.dtype)
        box = bounding_box(coarse, margin=2)
        if box is None:
            return labels
        source = within(self.frame, box)
        target = covering_box(source)
        if not labels[target].size:  # a speck between the centres of two thick slices
            return labels
        if frame_of(target) == source:
            labels[target] = coarse[box]
            return labels
        for block in blocks(target, _BLOCK_SIDE):
            near = sources_of(frame_of(block), self.frame)
            labels[block] = self.cropped(near)._labels_on(frame_of(block), coarse[near], undivided)
        return labels

    def _labels_on(self, frame: Frame, own_labels: np.ndarray, undivided: Undivided | None) -> np.ndarray:
        """Only the classes that win somewhere nearby are interpolated; most blocks have one or two."""
        present = np.flatnonzero(np.bincount(own_labels.ravel()))
        if len(present) == 1:
            return present
        if undivided or self.outputs.activation == "sigmoid":
            return replace(self, values=resample(self.values, self.frame, frame)).labels(undivided)
        channels = np.flatnonzero(np.isin(self._class_values, present))
        values = resample(self.values[channels.tolist()], self.frame, frame)
        return self._class_values[channels][_strongest(values)]


def _strongest(values: Tensor) -> np.ndarray:
    """The first channel with the highest value, several times as fast on a CPU as `argmax`."""
    if not values.is_cpu:
        return values.argmax(0).to(torch.int16).cpu().numpy()
    channels = values.numpy()
    highest = channels.max(axis=0)
    index, unmet = np.zeros(highest.shape, np.min_scalar_type(len(values))), np.ones(highest.shape, bool)
    for channel in channels[:-1]:
        unmet &= channel < highest
        index += unmet
    return index


def mean(beliefs: Sequence[Probabilities]) -> Probabilities:
    """The average over models, on the finest of their frames; in regions if any model predicts regions."""
    if len(beliefs) == 1:
        return beliefs[0]
    outputs = next((b.outputs for b in beliefs if b.outputs.activation == "sigmoid"), Outputs())
    finest = min(beliefs, key=lambda belief: scan_voxels_in_one(belief.frame))
    total = sum(belief.like(finest, outputs) for belief in beliefs)
    return replace(finest, values=torch.as_tensor(total) / len(beliefs), outputs=outputs)
