"""Rigid registration of one sequence of a brain to another, and a measure of whether it worked."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from MultiModalSegLib.imaging.coarse_brain import Brain
from MultiModalSegLib.imaging.files import to_image
from MultiModalSegLib.imaging.volume import Volume

_OUT_OF_PLACE = ((2, 2, 2), (2, -2, -2), (-2, 2, -2), (-2, -2, 2))  # within Brain.inner's margin
_SAMPLES = 12000
# Smoothing, first step and last step in mm, and voxels of surroundings: the outline guides the coarse stage.
_STAGES = ((3.0, 3.0, 0.2, 4), (0.0, 1.0, 0.03, 0))


def agreement(one: Brain, other: Brain) -> float:
    """How well the edges inside two brains on one grid run together, whatever their contrast.

    What they score a few voxels out of place is taken off, so chance and two people's brains give about 0.
    """
    both = one.inner & other.inner
    if both.sum() <= 0.2 * min(one.inner.sum(), other.inner.sum()):
        return 0.0
    voxels = np.flatnonzero(both)[::3]
    edges = one.edges[:, voxels]

    def parallel(offset: int) -> float:
        moved = other.edges.take(voxels + offset, axis=1)
        lengths = np.square(edges).sum(axis=0) @ np.square(moved).sum(axis=0)
        return float(np.square((edges * moved).sum(axis=0)).sum() / (lengths + 1e-12))

    offsets = np.array(_OUT_OF_PLACE) @ (both[0].size, both.shape[2], 1)
    return parallel(0) - float(np.mean([parallel(offset) for offset in offsets]))


def register(fixed: Brain, moving: Brain, shift_mm: np.ndarray, pitch_degrees: float) -> sitk.Transform:
    """The rigid transform from `fixed` to `moving` with the most mutual information, from the given start."""
    centre = fixed.centre_lps_mm.tolist()
    transform = sitk.Euler3DTransform(centre, np.radians(pitch_degrees), 0, 0, shift_mm.tolist())
    images = [to_image(_clipped(brain)) for brain in (fixed, moving)]
    for sigma_mm, first_step_mm, last_step_mm, margin in _STAGES:
        region = ndimage.maximum_filter(fixed.mask, 2 * margin + 1).astype(np.uint8)
        method = sitk.ImageRegistrationMethod()
        method.SetNumberOfWorkUnits(1)  # sums in a fixed order, so that every run gives the same result
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricFixedMask(to_image(Volume(region, fixed.scan.grid)))
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(min(_SAMPLES / (3 if sigma_mm else 1) / fixed.mask.sum(), 1), 1)
        method.MetricUseFixedImageGradientFilterOff()
        method.MetricUseMovingImageGradientFilterOff()
        method.SetInterpolator(sitk.sitkLinear)
        method.SetSmoothingSigmasPerLevel([sigma_mm])
        method.SetOptimizerAsRegularStepGradientDescent(first_step_mm, last_step_mm, 100, 0.7, 1e-8)
        method.SetOptimizerScales([60.0**2] * 3 + [1.0] * 3)  # a radian moves the cortex about 60 mm
        method.SetInitialTransform(transform, inPlace=True)
        try:
            method.Execute(*images)
        except RuntimeError:  # the scans do not overlap; the caller sees that they do not agree
            break
    return transform


def _clipped(brain: Brain) -> Volume:
    """Without the few brightest and darkest voxels, which would use up the histogram."""
    voxels = brain.scan.voxels_zyx
    return Volume(
        voxels.clip(*np.percentile(voxels[brain.mask], (0.1, 99.8))).astype(np.float32), brain.scan.grid
    )
