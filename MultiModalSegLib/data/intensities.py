"""Telling a CT from an MR by its voxels."""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.once_per_scan import once_per_scan
from MultiModalSegLib.data.volume import Volume

_MOST_HOLES = 0.11  # of the inside: over 0.2 in the training CTs, clipped at 0 HU; under 0.09 in MR
_SAMPLE_MM, _STRETCH_MM = 3, 150


def is_air(value: float) -> bool:
    """Whether a scan's darkest value is that of air, of lung, or of the padding around a CT's field."""
    return -3100 < value < -700


@once_per_scan
def is_ct(scan: Volume) -> bool:
    """Whether the scan is in Hounsfield units, be it with its air or clipped at 0 HU or below."""
    return _is_hounsfield(scan.sampled(_SAMPLE_MM).voxels_zyx)


def could_be_ct(scan: Volume) -> bool:
    """Whether the scan or any stretch of it is like a CT. A long one may hold little fat or lung overall."""
    voxels = scan.sampled(_SAMPLE_MM).voxels_zyx
    axis = int(np.argmax(voxels.shape))
    count = max(voxels.shape[axis] * _SAMPLE_MM // _STRETCH_MM, 1)
    return any(map(_is_hounsfield, [voxels, *np.array_split(voxels, count, axis)]))


def _is_hounsfield(voxels: np.ndarray) -> bool:
    tissue = voxels >= 1
    levels = np.unique(voxels[tissue])
    soft, brightest = np.percentile(voxels[tissue], (35, 99.5)) if len(levels) > 1 else (0, 0)
    if brightest < 100 or soft > 250:  # bone or contrast agent is brighter, and muscle is darker
        return False
    darkest = max(np.percentile(voxels, 0.1), -1024)
    if is_air(darkest) and -darkest > brightest / 4:  # a spline's ringing reaches little more than a tenth
        return True
    # Fat and lung are holes in a clipped CT. A threshold leaves holes in an MR too, but no faint values.
    is_clipped = np.mean(voxels == voxels.min()) > 0.02 and levels[0] < 2 * max(levels[1] - levels[0], 1)
    inside = ndimage.minimum_filter(ndimage.maximum_filter(tissue, 5), 9, mode="constant")
    return bool(is_clipped and inside.sum() > 0.2 * tissue.sum() and np.mean(~tissue[inside]) > _MOST_HOLES)
