"""From an exam to a network's input. Training and inference both come through here."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.exam import Exam, background_value, exam_foreground
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Box, Grid, Volume, bounding_box
from MultiModalSegLib.inference.bias_field import without_bias_field
from MultiModalSegLib.inference.devices import CPU, with_room
from MultiModalSegLib.inference.normalisation import Scaler, fit_scaler
from MultiModalSegLib.inference.side_by_side import side_by_side
from MultiModalSegLib.models.spec import Preprocessing
from MultiModalSegLib.spatial.nearest import NearestVoxels
from MultiModalSegLib.spatial.tensors import resample

_SLAB_VOXELS = 2**22  # a large scan is never held in floating point all at once
_WORKING_COPIES = 4


@dataclass(frozen=True, eq=False)
class Prepared:
    images: Tensor  # (inputs of the stream, z, y, x); a missing input is all 0
    grid: Grid
    stream: int
    way_back: NearestVoxels | None = None  # see Probabilities

    def cropped(self, box: Box) -> "Prepared":
        return replace(self, images=self.images[:, *box], grid=self.grid.cropped(box))


def preprocess(exam: Exam, task: Task, settings: Preprocessing, device: torch.device = CPU) -> Prepared:
    """The images are made on `device`, if it has room."""
    if settings.in_plane_mm:
        exam = replace(exam, scans={name: scan.thick_axis_first() for name, scan in exam.scans.items()})
    box = (foreground_box(exam) if settings.crop_to_foreground else None) or exam.first.grid.whole
    source = exam.first.grid.cropped(box)
    target = source.rescaled(settings.spacing_mm) if settings.spacing_mm else source
    if settings.in_plane_mm:
        target = source.rescaled((source.spacing_zyx_mm[0], settings.in_plane_mm, settings.in_plane_mm))
    stream = task.stream_of(exam.scans)
    shape = (len(task.streams[stream]), *target.shape_zyx)
    device = with_room(device, _WORKING_COPIES * math.prod(shape))

    def scaled(name: str) -> Tensor:
        whole, normalisation = exam.scans[name].voxels_zyx, settings.normalisation_of(name)
        voxels, background = whole[box], background_value(whole)
        if normalisation.correct_bias:
            voxels, background = without_bias_field(voxels, background), 0.0
        scaler = fit_scaler(voxels, background, normalisation)
        return _scale_and_resample(Volume(voxels, source), scaler, target, device)

    images = torch.zeros(shape, device=device)
    given = [name for name in task.streams[stream] if name in exam.scans]
    each = side_by_side if len(given) > 1 and device == CPU else map
    for name, image in zip(given, each(scaled, given), strict=True):
        images[task.streams[stream].index(name)] = image
    return Prepared(images, target, stream)


def foreground_box(exam: Exam) -> Box | None:
    return bounding_box(exam_foreground(exam))


def _scale_and_resample(scan: Volume, scaler: Scaler, target: Grid, device: torch.device) -> Tensor:
    """Resample slab by slab within the slices, and then across them."""
    voxels, slabs = scan.voxels_zyx, []
    in_plane = scan.grid.rescaled([scan.grid.spacing_zyx_mm[0], *target.spacing_zyx_mm[1:]])
    for part in np.array_split(voxels, min(-(-voxels.size // _SLAB_VOXELS), len(voxels))):
        slab = scaler(torch.from_numpy(np.array(part, dtype=np.float32, order="C")).to(device))
        source, smaller = (
            grid.cropped((slice(0, len(slab)), *grid.whole[1:])) for grid in (scan.grid, in_plane)
        )
        slabs.append(resample(slab, source, smaller))
    return resample(torch.cat(slabs), in_plane, target)
