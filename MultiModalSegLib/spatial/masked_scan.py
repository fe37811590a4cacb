"""A scan at low resolution with a mask of its organ: enough to register it, and to judge what it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from MultiModalSegLib.data.exam import background_value
from MultiModalSegLib.data.once_per_scan import once_per_scan
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.spatial.resampling import coarsened, resampled

COARSE_MM = 2.0

_MARGIN_VOXELS = 4
_MOSTLY = 0.85
_IN_PLANE = ndimage.generate_binary_structure(2, 1)[None]


@dataclass(frozen=True, eq=False)
class MaskedScan:
    scan: Volume  # in voxels of COARSE_MM, with or without what surrounds the organ
    share: np.ndarray  # how much of each voxel is the organ, or how probably

    @staticmethod
    @once_per_scan
    def of_foreground(scan: Volume) -> "MaskedScan":
        scan = on_zero(scan)
        scan = scan.cropped(bounding_box(scan.voxels_zyx, _MARGIN_VOXELS))
        tissue = Volume(scan.voxels_zyx != 0, scan.grid)
        return MaskedScan(coarsened(scan, COARSE_MM), coarsened(tissue, COARSE_MM).voxels_zyx)

    @staticmethod
    def of_body(scan: Volume) -> "MaskedScan":
        """For a scan that may have noisy air around it, whose foreground would be the whole field."""
        whole = MaskedScan.of_foreground(scan)
        voxels = whole.scan.voxels_zyx
        bright = ndimage.uniform_filter(voxels, 3) > 0.5 * voxels[whole.mask].mean()
        body = ndimage.binary_fill_holes(bright, _IN_PLANE)
        return (
            whole
            if body.sum() > _MOSTLY * whole.mask.sum()
            else MaskedScan(whole.scan, body.astype(np.float32))
        )

    @cached_property
    def mask(self) -> np.ndarray:
        return self.share > 0.5

    @cached_property
    def inner(self) -> np.ndarray:
        """The mask without its outline, which is alike in everyone and depends on how the mask was made."""
        return self.deeper_than(2)

    def deeper_than(self, voxels: int) -> np.ndarray:
        """The mask, eroded by a cube. Shifted copies are many times as fast as a minimum filter."""
        deep = np.pad(self.mask, voxels)
        for axis in range(3):
            along, width = np.moveaxis(deep, axis, 0), 1
            while shift := min(width, 2 * voxels + 1 - width):
                along, width = along[:-shift] & along[shift:], width + shift
            deep = np.moveaxis(along, 0, axis)
        return deep

    @cached_property
    def detail(self) -> np.ndarray:
        """The finest structure, which differs most between people."""
        smooth = ndimage.gaussian_filter(self.scan.voxels_zyx, 0.7, truncate=3)
        return smooth - ndimage.uniform_filter(smooth, 3)

    @property
    def ml(self) -> float:
        return np.count_nonzero(self.mask) * self.scan.grid.voxel_ml

    @property
    def centre_lps_mm(self) -> np.ndarray:
        return self.scan.grid.to_lps_mm(np.argwhere(self.mask).mean(axis=0))

    def trimmed(self) -> "MaskedScan":
        box = bounding_box(self.mask, _MARGIN_VOXELS)
        return MaskedScan(self.scan.cropped(box), self.share[box]) if box else self

    def moved_onto(self, other: "MaskedScan", transform: sitk.Transform | None) -> "MaskedScan":
        grid = other.scan.grid
        if transform is None and grid.matches(self.scan.grid):
            return self
        share = resampled(Volume(self.share, self.scan.grid), grid, transform).voxels_zyx
        return MaskedScan(resampled(self.scan, grid, transform), share)


def on_zero(scan: Volume) -> Volume:
    """Shift a masked scan, if need be, so that its background is 0."""
    background = background_value(scan.voxels_zyx)
    return Volume(scan.voxels_zyx - np.float32(background), scan.grid) if background else scan
