"""Moving a volume onto a grid in any pose, through ITK."""

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.grids import offset_in, pasted
from MultiModalSegLib.spatial.itk import to_image

_TIE_BREAK_VOXELS = 1e-3  # where one grid halves another, rounding noise must not pick the neighbour


def resampled(
    volume: Volume, grid: Grid, transform: sitk.Transform | None = None, nearest: bool = False
) -> Volume:
    """Linear in float32, or `nearest` in the volume's type; 0 outside. `transform` leads into the volume."""
    voxels = volume.voxels_zyx
    spacing_zyx_mm = grid.spacing_zyx_mm
    image = sitk.Resample(
        to_image(Volume(voxels.astype(np.uint8) if voxels.dtype == bool else voxels, volume.grid)),
        grid.shape_zyx[::-1],
        transform or sitk.Transform(),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        grid.zyx_to_lps[:3, 3].tolist(),
        spacing_zyx_mm[::-1].tolist(),
        (grid.zyx_to_lps[:3, :3] / spacing_zyx_mm)[:, ::-1].ravel().tolist(),
        0.0,
        sitk.sitkUnknown if nearest else sitk.sitkFloat32,
    )
    return Volume(sitk.GetArrayFromImage(image), grid)


def labels_on(labels: Volume, grid: Grid) -> np.ndarray:
    """Each voxel of `grid` takes the nearest label, and 0 beyond the labels' extent."""
    if offset_in(labels.grid, grid) is None:
        nudge_mm = _TIE_BREAK_VOXELS * labels.grid.zyx_to_lps[:3, :3].sum(axis=1)
        return resampled(labels, grid, sitk.TranslationTransform(3, nudge_mm), nearest=True).voxels_zyx
    return pasted(labels, grid)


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
    binned = volume.grid.cropped(tuple(map(slice, (0, 0, 0), voxels.shape * bins)))
    binned = binned.rescaled(binned.spacing_zyx_mm * bins)
    averaged = Volume(np.ascontiguousarray(voxels / np.float32(bins.prod())), binned)
    if np.allclose(binned.spacing_zyx_mm, spacing_mm, rtol=0.02):
        return averaged
    return resampled(averaged, binned.rescaled(spacing_mm))
