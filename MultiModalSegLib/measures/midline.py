"""Finding the plane between the patient's left and right."""

from itertools import product

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.exam import background_value
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.once_per_scan import once_per_scan
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.resampling import coarsened

_FIELD_WIDTHS_MM = (120.0, 320.0)  # a narrower field has been cropped, and a wider one is not a head's
_COARSE_MM = 3.0
_SAMPLES = 4000
_YAWS, _ROLLS = range(-75, 91, 15), range(-45, 46, 15)  # in degrees
_STARTS = 3
_MOST_AT_EDGE = 0.7  # of the largest sagittal section; a scan with more has been cropped through the head
_LEAST_SYMMETRY = 0.5
_MOST_TURN_DEGREES = 70  # near 90, the scanner's left does not tell which half is the patient's


def midline_of_field(grid: Grid) -> Midline | None:
    """The middle of a head-sized field of view, for want of a scan."""
    upright = grid.turned_upright()
    step_mm = upright.spacing_zyx_mm[2]
    if not _FIELD_WIDTHS_MM[0] <= step_mm * upright.shape_zyx[2] <= _FIELD_WIDTHS_MM[1]:
        return None
    middle = upright.to_lps_mm((np.array(upright.shape_zyx) - 1) / 2)
    return Midline(tuple(middle.tolist()), tuple((upright.zyx_to_lps[:3, 2] / step_mm).tolist()), "field")


@once_per_scan
def midline_of_scan(scan: Volume) -> Midline | None:
    """The plane in which a head, with or without its skull, is most like its mirror image.

    Returns None if there is no such plane, or if the head is cut through or turned by nearly a right angle.
    """
    coarse = _tissue(scan)
    if coarse is None:
        return None
    body = coarse.voxels_zyx > 0.3
    sections = body.sum(axis=(0, 1))
    if max(sections[0], sections[-1]) > _MOST_AT_EDGE * sections.max():
        return None
    smooth = ndimage.gaussian_filter(coarse.voxels_zyx, 1, truncate=2)
    mirror = _Mirror(Volume(smooth, coarse.grid), body)
    starts = sorted((np.array([yaw, roll, 0.0]) for yaw, roll in product(_YAWS, _ROLLS)), key=mirror.symmetry)
    best = max((mirror.refined(start, 8, 4) for start in starts[-_STARTS:]), key=mirror.symmetry)
    # Fissures, ventricles and the outline settle it, since a tumour or a coil's shading skews the brightness.
    detail = np.tanh(10 * (coarse.voxels_zyx - smooth)) + np.tanh(
        10 * (smooth - ndimage.uniform_filter(smooth, 5))
    )
    fine = _Mirror(Volume(detail, coarse.grid), body)
    point, normal = fine.plane(fine.refined(best, 4, 0.5))
    if mirror.symmetry(best) < _LEAST_SYMMETRY or abs(normal[0]) < np.cos(np.radians(_MOST_TURN_DEGREES)):
        return None
    return Midline(tuple(point.tolist()), tuple((normal * np.sign(normal[0])).tolist()), "scan")


def _tissue(scan: Volume) -> Volume | None:
    """Coarse, from 0 for air to 1 for ordinary tissue and all that is brighter, such as most tumours."""
    sampled = scan.upright().sampled(2)
    voxels = np.nan_to_num(sampled.voxels_zyx.astype(np.float32))
    voxels = np.abs(voxels - background_value(voxels))
    coarse = coarsened(Volume(voxels, sampled.grid), _COARSE_MM)
    bright = coarse.voxels_zyx[coarse.voxels_zyx > coarse.voxels_zyx.mean()]
    if not bright.size:
        return None
    return Volume((coarse.voxels_zyx / np.percentile(bright, 75)).clip(0, 1), coarse.grid)


class _Mirror:
    """Compares a scan with its reflection. A pose is yaw and roll in degrees, and a shift in mm."""

    def __init__(self, tissue: Volume, body: np.ndarray) -> None:
        self._voxels, self._to_index = tissue.voxels_zyx, np.linalg.inv(tissue.grid.zyx_to_lps)
        self._centre = tissue.grid.to_lps_mm(np.argwhere(body).mean(axis=0))
        near = np.argwhere(ndimage.maximum_filter(body, 3))
        indices = near[np.random.default_rng(0).integers(len(near), size=_SAMPLES)]
        self._points, self._values = tissue.grid.to_lps_mm(indices), self._voxels[*indices.T]

    def plane(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        yaw, roll = np.radians(pose[:2])
        normal = np.array([np.cos(yaw) * np.cos(roll), np.sin(yaw) * np.cos(roll), np.sin(roll)])
        return self._centre + pose[2] * normal, normal

    def symmetry(self, pose: np.ndarray) -> float:
        """The correlation between points and their reflections, where the scan holds both."""
        point, normal = self.plane(pose)
        mirrored = self._points - 2 * np.outer((self._points - point) @ normal, normal)
        indices = self._to_index[:3, :3] @ mirrored.T + self._to_index[:3, 3:]
        theirs = ndimage.map_coordinates(self._voxels, indices, order=1, cval=np.nan)
        seen = np.isfinite(theirs)
        if seen.mean() < 0.5:
            return -1.0
        own, theirs = (values[seen] - values[seen].mean() for values in (self._values, theirs))
        return float(own @ theirs / (np.linalg.norm(own) * np.linalg.norm(theirs) + 1e-9))

    def refined(self, pose: np.ndarray, step: float, last_step: float) -> np.ndarray:
        best = self.symmetry(pose)
        while step >= last_step:
            before = best
            for move in (*np.eye(3), *-np.eye(3)):
                if (score := self.symmetry(pose + step * move)) > best:
                    best, pose = score, pose + step * move
            if best == before:
                step /= 2
        return pose
