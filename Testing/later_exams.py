"""Later exams of a patient, made from an earlier one, so that the true change is known."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from exam_changes import moved
from scipy import ndimage
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.itk import to_image
from MultiModalSegLib.spatial.resampling import coarsened, labels_on, resampled
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

_FADE_MM = 30


@cache
def coarse_head():
    """The synthetic head at 2 mm: its scans, and its labels in the values of BraTS 2021."""
    scans, labels = synthetic_head()
    scans = {name: coarsened(scan, 2) for name, scan in scans.items()}
    grid = scans["t1"].grid
    return scans, Volume(np.array([0, 1, 2, 4], np.uint8)[labels_on(labels, grid)], grid)


def in_pose(volume, degrees):
    """The same voxels, turned and shifted by their header alone."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xz", (degrees, -degrees), degrees=True).as_matrix()
    matrix[:3, 3] = degrees
    return Volume(volume.voxels_zyx, Grid(volume.grid.shape_zyx, matrix @ volume.grid.zyx_to_lps))


def scanned_again(scans, seed, degrees=8, shift_mm=6, noise=0.03):
    """In another pose, each sequence with its own gain and with noise of this share of its median."""
    rng, again = np.random.default_rng(seed), {}
    for name, scan in scans.items():
        voxels = moved(scan, np.random.default_rng(seed), degrees, shift_mm).voxels_zyx
        sample = voxels[::2, ::4, ::4]
        sigma = noise * np.median(sample[sample > sample.mean()])
        noisy = np.abs(voxels + sigma * rng.standard_normal(voxels.shape, np.float32)) * (voxels > 0)
        again[name] = Volume(noisy * np.float32(rng.uniform(0.6, 1.6)), scan.grid)
    return again


def growth(tumour, factor):
    """A warp that makes the tumour `factor` times as large, and fades away in what surrounds it."""
    points = tumour.grid.to_lps_mm(np.argwhere(tumour.voxels_zyx))
    centre, scale = points.mean(axis=0), factor ** (1 / 3)
    radius = scale * np.percentile(np.linalg.norm(points - centre, axis=1), 95)
    grid = tumour.grid.rescaled(3)
    offsets = grid.to_lps_mm(np.moveaxis(np.indices(grid.shape_zyx), 0, -1)) - centre
    fade = ((radius + _FADE_MM - np.linalg.norm(offsets, axis=-1)) / _FADE_MM).clip(0, 1)
    field = sitk.GetImageFromArray(offsets * ((1 / scale - 1) * fade)[..., None], isVector=True)
    field.CopyInformation(to_image(Volume(fade, grid)))
    return sitk.DisplacementFieldTransform(field)


def warped(scans, warp):
    return {name: resampled(scan, scan.grid, warp) for name, scan in scans.items()}


def far_from(tumour, brain, taken_lps_mm=()):
    """The place deep in the brain that is farthest from the tumour, and from places that are taken."""
    grid = brain.grid.rescaled(3)
    inside, near = (resampled(one, grid).voxels_zyx > 0.5 for one in (brain, tumour))
    for place in taken_lps_mm:
        near[grid.box_around(place + np.array([[-3], [3]]))] = True
    depth_mm = ndimage.distance_transform_edt(np.pad(inside, 1), 3)[1:-1, 1:-1, 1:-1]
    away_mm = ndimage.distance_transform_edt(~near, 3) * ((depth_mm > 18) & (depth_mm < 26))
    return _peak_lps_mm(away_mm, grid)


def deepest_lps_mm(mask, grid):
    coarse = resampled(Volume(mask, grid), grid.rescaled(2))
    depth = ndimage.distance_transform_edt(np.pad(coarse.voxels_zyx > 0.5, 1))[1:-1, 1:-1, 1:-1]
    return _peak_lps_mm(depth, coarse.grid)


def brightest_lps_mm(scan, tumour):
    """The middle of the tumour's brightest millilitre."""
    inside = resampled(Volume(scan.voxels_zyx * tumour.voxels_zyx, scan.grid), scan.grid.rescaled(2))
    return _peak_lps_mm(ndimage.uniform_filter(inside.voxels_zyx, 5), inside.grid)


def _peak_lps_mm(values, grid):
    return grid.to_lps_mm(np.array(np.unravel_index(values.argmax(), values.shape)))


def grafted(scans, source_lps_mm, target_lps_mm, volume_ml=1.0, donor=None):
    """With a ball of tissue copied from one place to another. The `donor` is by default the same scans."""
    grid = next(iter(scans.values())).grid
    radius = (750 * volume_ml / np.pi) ** (1 / 3)
    box = grid.box_around(target_lps_mm + (radius + 8) * np.array([[-1] * 3, [1] * 3]))
    near = grid.cropped(box)
    fine = near.rescaled(near.spacing_zyx_mm / 5)
    away = np.linalg.norm(
        fine.to_lps_mm(np.moveaxis(np.indices(fine.shape_zyx), 0, -1)) - target_lps_mm, axis=-1
    )
    share = (away < radius).reshape([n for size in near.shape_zyx for n in (size, 5)]).mean(axis=(1, 3, 5))
    shift, changed = sitk.TranslationTransform(3, (source_lps_mm - target_lps_mm).tolist()), {}
    for name, scan in scans.items():
        voxels = scan.voxels_zyx.astype(np.float32)
        voxels[box] += share * (resampled((donor or scans)[name], near, shift).voxels_zyx - voxels[box])
        changed[name] = Volume(voxels, grid)
    return changed
