"""A model's probabilities for each voxel, and how they are averaged and turned into labels."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Task, Undivided
from MultiModalSegLib.data.volume import Box, Grid, Volume, blocks, bounding_box, from_upright
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.grids import axis_order, covering_box, index_map, sources_of
from MultiModalSegLib.spatial.nearest import NearestVoxels
from MultiModalSegLib.spatial.tensors import resample

_BLOCK_SIDE = 64


@dataclass(frozen=True, eq=False)
class Probabilities:
    values: Tensor  # (channels, z, y, x)
    grid: Grid
    task: Task
    outputs: Outputs
    way_back: NearestVoxels | None = None  # for a model whose own program does not interpolate its result

    @staticmethod
    def from_logits(logits: Tensor, grid: Grid, task: Task, outputs: Outputs) -> "Probabilities":
        if outputs.activation == "sigmoid":
            return Probabilities(logits.sigmoid(), grid, task, outputs)
        return Probabilities(logits.softmax(0), grid, task, outputs).as_outputs(Outputs())

    def as_outputs(self, outputs: Outputs) -> "Probabilities":
        """The same in other channels: classes add up to regions, and healthy tissue is background."""
        own, wanted = self.outputs.names(self.task), outputs.names(self.task)
        if own == wanted:
            return self
        exclusive = self.outputs.activation == "softmax"
        channels = []
        for name in wanted:
            parts = (BACKGROUND, HEALTHY) if name == BACKGROUND else self.task.parts(name)
            indices = [i for i, channel in enumerate(own) if channel in (parts if exclusive else (name,))]
            if not indices and not exclusive:
                raise InputError("These models predict different regions, so they cannot form an ensemble.")
            channels.append(self.values[indices].sum(0))
        return replace(self, values=torch.stack(channels), outputs=outputs)

    def without(self, structures: Collection[str]) -> "Probabilities":
        """Count these structures as background."""
        if not structures:
            return self
        names, values = self.outputs.names(self.task), self.values.clone()
        for index, name in reversed(list(enumerate(names))):
            if self.outputs.activation == "softmax" and name in structures:
                values[0] += values[index]
                values[index] = 0
            elif self.outputs.activation == "sigmoid" and self._painted_by(index) in structures:
                values[index] = values[index + 1 :].amax(0) if index + 1 < len(names) else 0
        return replace(self, values=values)

    def _painted_by(self, channel: int) -> str:
        """Each region paints the one structure that no later region covers."""
        name, *inner = self.outputs.names(self.task)[channel:]
        later = {part for region in inner for part in self.task.parts(region)}
        return next(part for part in self.task.parts(name) if part not in later)

    def like(self, other: "Probabilities", outputs: Outputs) -> Tensor:
        """The values of `outputs`, on the other's grid and device."""
        return resample(self.as_outputs(outputs).values.to(other.values), self.grid, other.grid)

    def cropped(self, box: Box) -> "Probabilities":
        return replace(self, values=self.values[:, *box], grid=self.grid.cropped(box))

    def any_structure(self) -> Tensor:
        return self.values.amax(0) if self.outputs.activation == "sigmoid" else 1 - self.values[0]

    @property
    def _class_values(self) -> np.ndarray:
        dtype = np.min_scalar_type(max(structure.value for structure in self.task.written_structures))
        return np.array([0, *(structure.value for structure in self.task.structures)], dtype)

    def labels(self, undivided: Undivided | None = None) -> np.ndarray:
        dtype = self._class_values.dtype
        if undivided:
            region = self.as_outputs(Outputs("sigmoid", (undivided.region,))).values[0]
            return (region > 0.5).cpu().numpy().astype(dtype) * dtype.type(undivided.structure.value)
        if self.outputs.activation == "softmax":
            return self._class_values[_strongest(self.values)]
        labels = np.zeros(self.values.shape[1:], dtype)
        for index, channel in enumerate(self.values):
            labels[(channel > 0.5).cpu().numpy()] = self.task.values(self._painted_by(index))[0]
        return labels

    def in_axis_order_of(self, grid: Grid) -> "Probabilities":
        """Undo `Volume.thick_axis_first`, given the grid that it was applied to."""
        order = axis_order(self.grid, grid)
        values = self.values.permute(0, *(axis + 1 for axis in order))
        return replace(self, values=values.contiguous(), grid=self.grid.transposed(order))

    def labels_on_scan(self, stored: Grid, undivided: Undivided | None) -> Volume:
        """Labels on the grid that the scan is stored on. Probabilities are interpolated, for smooth edges."""
        coarse = self.labels(undivided)
        result = Volume(np.zeros(stored.shape_zyx, coarse.dtype), stored)
        upright = result.upright()  # a view, so a large result is never copied
        labels, scan = upright.voxels_zyx, upright.grid
        if self.way_back and self.way_back.scan.matches(scan):
            return from_upright(self.way_back.labels_on_scan(Volume(coarse, self.grid)), stored)
        box = bounding_box(coarse, margin=2)
        if box is None:
            return result
        source = self.grid.cropped(box)
        target = covering_box(source, scan)
        if not labels[target].size:  # a speck between the centres of two thick slices
            return result
        if np.allclose(index_map(source, scan.cropped(target)), np.eye(4), rtol=0, atol=1e-8):
            labels[target] = coarse[box]
            return result
        for block in blocks(target, _BLOCK_SIDE):
            near = sources_of(scan.cropped(block), self.grid)
            labels[block] = self.cropped(near)._labels_on(scan.cropped(block), coarse[near], undivided)
        return result

    def _labels_on(self, grid: Grid, own_labels: np.ndarray, undivided: Undivided | None) -> np.ndarray:
        """Only the classes that win somewhere nearby are interpolated; most blocks have one or two."""
        present = np.flatnonzero(np.bincount(own_labels.ravel()))
        if len(present) == 1:
            return present
        if undivided or self.outputs.activation == "sigmoid":
            return replace(self, values=resample(self.values, self.grid, grid)).labels(undivided)
        channels = np.flatnonzero(np.isin(self._class_values, present))
        values = resample(self.values[channels.tolist()], self.grid, grid)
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


def mean(predictions: Sequence[Probabilities]) -> Probabilities:
    """The average over models, on the finest of their grids; in regions if any model predicts regions."""
    if len(predictions) == 1:
        return predictions[0]
    outputs = next((b.outputs for b in predictions if b.outputs.activation == "sigmoid"), Outputs())
    finest = min(predictions, key=lambda probabilities: round(probabilities.grid.voxel_ml, 9))
    total = sum(probabilities.like(finest, outputs) for probabilities in predictions)
    return replace(finest, values=torch.as_tensor(total) / len(predictions), outputs=outputs, way_back=None)
