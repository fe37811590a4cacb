"""Telling a whole head from a stripped brain."""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.exam import foreground
from MultiModalSegLib.data.once_per_scan import once_per_scan
from MultiModalSegLib.data.volume import Volume, bounding_box

SMALLEST_BRAIN_ML = 300
_COARSE_MM = 2.5
# In the training sets, brains reach 217 cm2 (the enlarged MNI152 template) and adult heads start at 258.
_LARGEST_SECTION_CM2 = 238
_LARGEST_TEMPLATE_ML = 2250  # that template holds 2080
_DARKEST_SHELL = 0.45  # stripped brains stay above 0.6; most heads are below 0.1
_SHELLS_MM = (5, 7.5, 10, 12.5, 15)
_LARGEST_BRAIN_ML = 1900  # the training patients' brains reach 1750, and their heads start at 2500
_FAINT = 0.2  # of the tissue's median; a spline overshoots an edge by little more than a tenth
_MOST_BEYOND_BRAIN = 0.015  # of all tissue: training brains stay under 0.003, and patients' heads over 0.03


@once_per_scan
def has_skull(scan: Volume) -> bool:
    """For an upright scan: it is too large for a brain or, as a small head, has dark bone just within."""
    sample = scan.sampled(_COARSE_MM)
    voxels, pixel_mm = sample.voxels_zyx, sample.grid.spacing_zyx_mm[1:]
    tissue = foreground(voxels)
    if tissue.sum() * sample.grid.voxel_ml > _LARGEST_TEMPLATE_ML:
        return True
    widest = np.argsort(tissue.sum(axis=(1, 2)))[-max(len(tissue) // 6, 1) :]
    sections = [ndimage.binary_fill_holes(np.pad(tissue[index], 1)) for index in widest]
    if max(section.sum() for section in sections) * pixel_mm.prod() / 100 > _LARGEST_SECTION_CM2:
        return True
    depth_mm = np.stack([ndimage.distance_transform_edt(section, pixel_mm) for section in sections])[
        :, 1:-1, 1:-1
    ]
    return _darkest_shell(voxels[widest].astype(np.float32) - voxels.min(), depth_mm) < _DARKEST_SHELL


def stripped_under_haze(scan: Volume) -> Volume | None:
    """The brain on exactly 0, if what seems a head is a stripped brain amid faint noise or ringing."""
    sample = np.abs(scan.sampled(_COARSE_MM).voxels_zyx.astype(np.float32))
    faint = _FAINT * np.median(sample[sample >= _FAINT * np.percentile(sample, 99.5)])
    tissue = sample > faint
    core = _largest_piece(ndimage.minimum_filter(sample > 2 * faint, 3))
    beyond = tissue & ~ndimage.binary_fill_holes(ndimage.maximum_filter(core, 9))
    if not core.any() or beyond.sum() > _MOST_BEYOND_BRAIN * tissue.sum():
        return None
    inside = _largest_piece((scan.voxels_zyx > faint) | (scan.voxels_zyx < -faint))
    if has_skull(Volume(scan.voxels_zyx * inside, scan.grid)):
        return None
    box = bounding_box(inside, 3)
    assert box
    # Dark sulci and ventricles belong to the brain.
    closed = ndimage.minimum_filter(ndimage.maximum_filter(inside[box], 5), 5)
    inside[box] = [ndimage.binary_fill_holes(plane) for plane in closed]
    if np.count_nonzero(inside) * scan.grid.voxel_ml > _LARGEST_BRAIN_ML:
        return None  # a head whose bone is not dark enough to part the scalp from the brain
    return Volume(scan.voxels_zyx * inside, scan.grid)


def _largest_piece(mask: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(mask)
    return pieces == np.bincount(pieces[mask]).argmax() if count else mask


def _darkest_shell(values: np.ndarray, depth_mm: np.ndarray) -> float:
    """The lowest median of the layers where bone would lie, relative to that of all that lies deeper."""
    core = values[depth_mm > _SHELLS_MM[-1] + _COARSE_MM]
    shells = [values[np.abs(depth_mm - depth) <= _COARSE_MM / 2] for depth in _SHELLS_MM]
    if not core.size or not np.median(core):
        return 1.0
    return min((float(np.median(shell) / np.median(core)) for shell in shells if shell.size), default=1.0)
