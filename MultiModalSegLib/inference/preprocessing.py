"""From an exam to a network's input. Training and inference both come through here."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from MultiModalSegLib.data.exam import Exam, background_value, foreground
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Box, bounding_box
from MultiModalSegLib.inference.devices import CPU, with_room
from MultiModalSegLib.inference.normalisation import Scaler, fit_scaler
from MultiModalSegLib.models.spec import Preprocessing
from MultiModalSegLib.spatial.frames import Axis, Frame, frame_of, resample, rescaled

_SLAB_VOXELS = 2**22  # a large scan is never held in floating point all at once
_WORKING_COPIES = 4


@dataclass(frozen=True, eq=False)
class Prepared:
    images: Tensor  # (inputs of the stream, z, y, x); a missing input is all 0
    frame: Frame
    stream: int


def preprocess(exam: Exam, task: Task, settings: Preprocessing, device: torch.device = CPU) -> Prepared:
    """The images are made on `device`, if it has room."""
    box = foreground_box(exam) if settings.crop_to_foreground else None
    box = box or tuple(slice(0, size) for size in exam.first.grid.shape_zyx)
    source = target = frame_of(box)
    if settings.spacing_mm:
        target = rescaled(source, np.array(settings.spacing_mm) / exam.first.grid.spacing_zyx_mm)
    stream = task.stream_of(exam.scans)
    shape = (len(task.streams[stream]), *(axis.size for axis in target))
    device = with_room(device, _WORKING_COPIES * math.prod(shape))
    images = torch.zeros(shape, device=device)
    for channel, name in enumerate(task.streams[stream]):
        if name in exam.scans:
            voxels = exam.scans[name].voxels_zyx
            scaler = fit_scaler(voxels[box], background_value(voxels), settings.normalisation_of(name))
            images[channel] = _scale_and_resample(voxels[box], scaler, source, target, device)
    return Prepared(images, target, stream)


def exam_foreground(exam: Exam) -> np.ndarray:
    return np.logical_or.reduce([foreground(scan.voxels_zyx) for scan in exam.scans.values()])


def foreground_box(exam: Exam) -> Box | None:
    return bounding_box(exam_foreground(exam))


def _scale_and_resample(
    voxels_zyx: np.ndarray, scaler: Scaler, source: Frame, target: Frame, device: torch.device
) -> Tensor:
    slabs = []
    for part in np.array_split(voxels_zyx, min(-(-voxels_zyx.size // _SLAB_VOXELS), len(voxels_zyx))):
        slab = scaler(torch.from_numpy(np.array(part, dtype=np.float32, order="C")).to(device))
        unchanged = Axis(0, 1, len(slab))
        slabs.append(resample(slab, (unchanged, *source[1:]), (unchanged, *target[1:])))
    return resample(torch.cat(slabs), (source[0], *target[1:]), target)
