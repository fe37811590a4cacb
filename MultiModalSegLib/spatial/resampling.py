"""Moving a scan onto another grid."""

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.volume import Box, Grid, Volume
from MultiModalSegLib.spatial.itk import to_image


def resampled(volume: Volume, grid: Grid, transform: sitk.Transform | None = None) -> Volume:
    """Linear, in float32, with 0 outside the scan. `transform` takes points of `grid` into the scan."""
    voxels = volume.voxels_zyx
    spacing_zyx_mm = grid.spacing_zyx_mm
    image = sitk.Resample(
        to_image(Volume(voxels.astype(np.uint8) if voxels.dtype == bool else voxels, volume.grid)),
        grid.shape_zyx[::-1],
        transform or sitk.Transform(),
        sitk.sitkLinear,
        grid.zyx_to_lps[:3, 3].tolist(),
        spacing_zyx_mm[::-1].tolist(),
        (grid.zyx_to_lps[:3, :3] / spacing_zyx_mm)[:, ::-1].ravel().tolist(),
        0.0,
        sitk.sitkFloat32,
    )
    return Volume(sitk.GetArrayFromImage(image), grid)


def regridded(grid: Grid, spacing_zyx_mm: np.ndarray | float, box: Box | None = None) -> Grid:
    """A grid with the same axes that covers `box`, or everything, in voxels of about the given size."""
    box = box or tuple(slice(0, size) for size in grid.shape_zyx)
    starts, extents = np.array([(part.start, part.stop - part.start) for part in box]).T
    sizes = np.maximum(np.rint(extents * grid.spacing_zyx_mm / spacing_zyx_mm), 1).astype(int)
    steps = extents / sizes
    new_to_old = np.diag([*steps, 1.0])
    new_to_old[:3, 3] = starts + (steps - 1) / 2
    return Grid(tuple(sizes.tolist()), grid.zyx_to_lps @ new_to_old)


def cropped(volume: Volume, box: Box | None) -> Volume:
    if box is None:
        return volume
    return Volume(volume.voxels_zyx[box], regridded(volume.grid, volume.grid.spacing_zyx_mm, box))


def coarsened(volume: Volume, spacing_mm: float) -> Volume:
    """The scan in cubic voxels, averaged where they are larger than its own."""
    bins = np.clip(spacing_mm / volume.grid.spacing_zyx_mm + 0.25, 1, volume.grid.shape_zyx).astype(int)
    voxels = volume.voxels_zyx
    for axis, size in enumerate(bins):  # whole slices at a time, which is several times faster than `mean`
        along = np.moveaxis(voxels, axis, 0)
        whole = len(along) // size * size
        total = sum(
            (along[start:whole:size] for start in range(1, size)), along[:whole:size].astype(np.float32)
        )
        voxels = np.moveaxis(total, 0, axis)
    binned = regridded(
        volume.grid, volume.grid.spacing_zyx_mm * bins, tuple(map(slice, (0, 0, 0), voxels.shape * bins))
    )
    averaged = Volume(np.ascontiguousarray(voxels / np.float32(bins.prod())), binned)
    if np.allclose(binned.spacing_zyx_mm, spacing_mm, rtol=0.02):
        return averaged
    return resampled(averaged, regridded(binned, spacing_mm))
