"""Running a model by the steps of the MONAI program that it was published for, so as to give its voxels."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import groupby

import numpy as np
import torch
from monai.data import MetaTensor
from monai.data.utils import compute_importance_map, dense_patch_slices
from monai.transforms import NormalizeIntensity, ScaleIntensity, Spacing, SpatialResample
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Box, Grid, bounding_box
from MultiModalSegLib.inference.focus import CONTEXT_VOXELS, region_box
from MultiModalSegLib.inference.predictor import NetworkPredictor, Work
from MultiModalSegLib.inference.preprocessing import Prepared
from MultiModalSegLib.inference.windows import run_network
from MultiModalSegLib.models.spec import ModelSpec, MonaiSteps, Window
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.masked_scan import on_zero
from MultiModalSegLib.spatial.nearest import NearestVoxels


class MonaiPredictor(NetworkPredictor):
    def prepared(self, exam: Exam, work: Work) -> Prepared:
        assert self.spec.monai
        work.reporter.progress("Preparing", 0)
        prepared = _prepared(exam, self.spec, self.spec.monai)
        return (
            prepared.cropped(region_box(work.region, prepared.grid, CONTEXT_VOXELS))
            if work.region
            else prepared
        )

    def logits(
        self, network: Network, images: Tensor, stream: int, device: torch.device, reporter: Reporter
    ) -> tuple[Tensor, torch.device]:
        steps, window = self.spec.monai, self.spec.window
        assert steps and window

        def run(part: Tensor, fraction: float) -> Tensor:
            nonlocal device
            reporter.progress("Segmenting", fraction)
            logits, device = run_network(network, part, stream, device, reporter, window)
            return logits.cpu()

        merge = partial(_merged, steps.channels, self.spec.outputs.names(self.spec.task))
        logits = blended(run, _turned(images, steps), window, steps.padding, merge)
        return _turned(logits, steps), device


def _turned(values: Tensor, steps: MonaiSteps) -> Tensor:
    """From upright to the directions that the network knows, or back."""
    return values.flip(-2, -1) if steps.orientation == "ras" else values


def _prepared(exam: Exam, spec: ModelSpec, steps: MonaiSteps) -> Prepared:
    """Crop, resample and then normalise, which is not our own order."""
    stream, whole = spec.task.stream_of(exam.scans), exam.first.grid
    scans = [exam.scans[name] for name in spec.task.streams[stream]]
    arrays = [(on_zero(scan) if spec.preprocessing.skull_stripped else scan).voxels_zyx for scan in scans]
    box = whole.whole
    if steps.crop_margin is not None:
        box = bounding_box(np.logical_or.reduce([array > 0 for array in arrays]), steps.crop_margin) or box
    source = whole.cropped(box)
    images = torch.from_numpy(np.stack([array[box] for array in arrays], dtype=np.float32))
    spacing_mm = np.array(spec.preprocessing.spacing_mm)
    resampled = Spacing(
        spacing_mm,
        dtype=np.dtype(steps.precision).type,
        min_pixdim=spacing_mm * (1 - steps.spacing_slack),
        max_pixdim=spacing_mm * (1 + steps.spacing_slack),
    )(MetaTensor(_turned(images, steps), affine=_affine(source.spacing_zyx_mm)))
    images = NormalizeIntensity(nonzero=True, channel_wise=True)(resampled)
    if steps.scale_to:
        images = ScaleIntensity(*steps.scale_to)(images)
    grid = _grid_of(resampled, source, steps)
    indices = tuple(_nearest(axis, resampled, box, whole, steps) for axis in range(3))
    return Prepared(_turned(images.as_tensor(), steps), grid, stream, NearestVoxels(grid, whole, indices))


def _affine(spacing_mm: np.ndarray) -> Tensor:
    return torch.from_numpy(np.diag([*spacing_mm, 1]))


def _is_reversed(axis: int, steps: MonaiSteps) -> bool:
    return steps.orientation == "ras" and axis > 0


def _grid_of(resampled: MetaTensor, source: Grid, steps: MonaiSteps) -> Grid:
    """MONAI keeps the centre of the first voxel in place. Along a reversed axis, that is our last."""
    new_to_old, (depth, height, width) = np.eye(4), resampled.shape[1:]
    for axis, size in enumerate((depth, height, width)):
        new_to_old[axis, axis] = step = float(resampled.affine[axis, axis]) / source.spacing_zyx_mm[axis]
        if _is_reversed(axis, steps):
            new_to_old[axis, 3] = source.shape_zyx[axis] - 1 - step * (size - 1)
    return Grid((depth, height, width), source.zyx_to_lps @ new_to_old)


def _nearest(axis: int, resampled: MetaTensor, box: Box, scan: Grid, steps: MonaiSteps) -> np.ndarray:
    """MONAI's own way back, taken by one row of indices. A voxel midway between two thus falls as there."""
    size, part = resampled.shape[1 + axis], box[axis]
    row = torch.arange(size).float().view(1, *(size if other == axis else 1 for other in range(3)))
    back = SpatialResample("nearest", dtype=np.dtype(steps.precision).type)(
        MetaTensor(row, affine=resampled.affine),
        _affine(scan.spacing_zyx_mm),
        [part.stop - part.start if other == axis else 1 for other in range(3)],
    )
    indices, inside = np.full(scan.shape_zyx[axis], -1), back.as_tensor().flatten().long().numpy()
    indices[part] = size - 1 - inside[::-1] if _is_reversed(axis, steps) else inside
    return indices


def _merged(channels: tuple[str, ...], wanted: tuple[str, ...], logits: Tensor) -> Tensor:
    """The highest logit among the channels of each name, so the class that wins is the same."""
    groups = ([own for own, name in zip(logits, channels, strict=True) if name == one] for one in wanted)
    return torch.stack([reduce(torch.maximum, group) for group in groups])


def blended(
    run: Callable[[Tensor, float], Tensor],
    images: Tensor,
    window: Window,
    padding: str,
    merge: Callable[[Tensor], Tensor],
) -> Tensor:
    """MONAI's sliding windows, holding all channels for only one layer of windows at a time.

    MONAI holds them for the whole scan, which for a hundred classes in a chest CT takes tens of gigabytes.
    """
    size, shape = window.size_zyx, images.shape[1:]
    extra = [max(side - length, 0) for side, length in zip(size, shape, strict=True)]
    images = functional.pad(images, [side for n in reversed(extra) for side in (n // 2, n - n // 2)], padding)
    strides = [max(int(side * (1 - window.overlap)), 1) for side in size]
    boxes = dense_patch_slices(images.shape[1:], size, strides)
    layers = {start: list(layer) for start, layer in groupby(enumerate(boxes), lambda item: item[1][0].start)}
    importance = compute_importance_map(size, window.blending)
    weights, total, finished = torch.zeros(size[0], *images.shape[2:]), None, []
    for start, stop in zip(layers, [*layers, images.shape[1]][1:], strict=True):
        for index, box in layers[start]:
            logits = run(images[:, *box], index / len(boxes))
            total = logits.new_zeros(len(logits), *weights.shape) if total is None else total
            total[:, :, *box[1:]].addcmul_(logits, importance)
            weights[:, *box[1:]] += importance
        assert total is not None
        done = stop - start
        finished.append(merge(total[:, :done]) / weights[:done])
        for sums in (weights, *total):
            sums.copy_(functional.pad(sums[done:], (0, 0, 0, 0, 0, done)))
    kept = [slice(n // 2, n // 2 + length) for n, length in zip(extra, shape, strict=True)]
    return torch.cat(finished, 1)[:, *kept]
