"""Rigid registration of one scan to another, and a measure of whether it worked."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.messages import main_memory_ran_out
from MultiModalSegLib.spatial.itk import to_image
from MultiModalSegLib.spatial.masked_scan import MaskedScan

_WINDOW_VOXELS = 5
_SAMPLES = 12000
# Smoothing, first step and last step in mm, and voxels of surroundings: the outline guides the coarse stage.
_STAGES = ((3.0, 3.0, 0.2, 4), (0.0, 1.0, 0.03, 0))


def agreement(one: MaskedScan, other: MaskedScan) -> float:
    """The squared local correlation of two scans' fine detail, on one grid, whatever their contrast.

    What they score a few voxels out of place is taken off, so chance and two people's scans give about 0.
    """
    both = one.inner & other.inner
    if both.sum() <= 0.2 * min(one.inner.sum(), other.inner.sum()):
        return 0.0

    def local_mean(values: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(values, _WINDOW_VOXELS)[both]

    def power(detail: np.ndarray) -> np.ndarray:
        squares = local_mean(detail * detail)
        return squares + 0.2 * np.median(squares) + 1e-12  # so that flat places count for little

    own = power(one.detail)
    in_place, out_of_place = (
        float(np.mean(local_mean(one.detail * detail) ** 2 / (own * power(detail))))
        for detail in (other.detail, np.roll(other.detail, 2, axis=(1, 2)))
    )
    return in_place - out_of_place


def register(
    fixed: MaskedScan, moving: MaskedScan, shift_mm: np.ndarray, pitch_degrees: float
) -> sitk.Transform:
    """The rigid transform from `fixed` to `moving` with the most mutual information, from the given start."""
    centre = fixed.centre_lps_mm.tolist()
    transform = sitk.Euler3DTransform(centre, np.radians(pitch_degrees), 0, 0, shift_mm.tolist())
    for sigma_mm, first_step_mm, last_step_mm, margin in _STAGES:
        region = ndimage.maximum_filter(fixed.mask, 2 * margin + 1).astype(np.uint8)
        images = [to_image(_prepared(scan, stripped=margin > 0)) for scan in (fixed, moving)]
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
        except RuntimeError as error:
            if main_memory_ran_out(error):
                raise
            break  # the scans do not overlap; the caller sees that they do not agree
    return transform


def _prepared(scan: MaskedScan, stripped: bool) -> Volume:
    """Clip the few brightest and darkest voxels, which would use up the histogram.

    The coarse stage is `stripped`, since the blurred surroundings would hide the organ's outline. The fine
    stage is not, since errors in the mask would bias it.
    """
    voxels = scan.scan.voxels_zyx
    low, high = np.percentile(voxels[scan.mask][::5], (0.1, 99.8))
    voxels = voxels.clip(low, high)
    if stripped:
        voxels = (voxels - low + 0.3 * (high - low)) * scan.share
    return Volume(voxels.astype(np.float32), scan.scan.grid)
