"""Telling a whole head from a stripped brain."""

import numpy as np
from scipy import ndimage

from MultiModalSegLib.imaging.exam import foreground
from MultiModalSegLib.imaging.volume import Volume

_COARSE_MM = 2.5
# In the training sets, brains reach 217 cm2 (the enlarged MNI152 template) and adult heads start at 258.
_LARGEST_SECTION_CM2 = 238
_DARKEST_SHELL = 0.45  # stripped brains stay above 0.6; most heads are below 0.1
_SHELLS_MM = (5, 7.5, 10, 12.5, 15)


def has_skull(scan: Volume) -> bool:
    """For an upright scan: it is too wide for a brain or, as a small head, has dark bone under its surface."""
    strides = np.maximum(np.rint(_COARSE_MM / scan.grid.spacing_zyx_mm), 1).astype(int)
    voxels = np.ascontiguousarray(scan.voxels_zyx[tuple(slice(None, None, stride) for stride in strides)])
    pixel_mm = (scan.grid.spacing_zyx_mm * strides)[1:]
    tissue = foreground(voxels)
    widest = np.argsort(tissue.sum(axis=(1, 2)))[-max(len(tissue) // 6, 1) :]
    sections = [ndimage.binary_fill_holes(np.pad(tissue[index], 1)) for index in widest]
    if max(section.sum() for section in sections) * pixel_mm.prod() / 100 > _LARGEST_SECTION_CM2:
        return True
    depth_mm = np.stack([ndimage.distance_transform_edt(section, pixel_mm) for section in sections])[
        :, 1:-1, 1:-1
    ]
    return _darkest_shell(voxels[widest].astype(np.float32) - voxels.min(), depth_mm) < _DARKEST_SHELL


def _darkest_shell(values: np.ndarray, depth_mm: np.ndarray) -> float:
    """The lowest median of the layers where bone would lie, relative to that of all that lies deeper."""
    core = values[depth_mm > _SHELLS_MM[-1] + _COARSE_MM]
    shells = [values[np.abs(depth_mm - depth) <= _COARSE_MM / 2] for depth in _SHELLS_MM]
    if not core.size or not np.median(core):
        return 1.0
    return min((float(np.median(shell) / np.median(core)) for shell in shells if shell.size), default=1.0)
