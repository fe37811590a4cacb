"""Between our volumes and SimpleITK's images."""

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.volume import Grid, Volume


def grid_of(image: sitk.Image | sitk.ImageFileReader) -> Grid:
    matrix = np.eye(4)
    axes = np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()
    matrix[:3, :3] = axes[:3, 2::-1]
    matrix[:3, 3] = image.GetOrigin()[:3]
    return Grid(image.GetSize()[2::-1], matrix)


def to_image(volume: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(volume.voxels_zyx)
    spacing_zyx_mm = volume.grid.spacing_zyx_mm
    image.SetSpacing(spacing_zyx_mm[::-1].tolist())
    image.SetDirection((volume.grid.zyx_to_lps[:3, :3] / spacing_zyx_mm)[:, ::-1].ravel().tolist())
    image.SetOrigin(volume.grid.zyx_to_lps[:3, 3].tolist())
    return image


def matrix_of(transform: sitk.Transform) -> np.ndarray:
    """The 4x4 matrix of a linear transform, in LPS mm."""
    *axes, origin = (np.array(transform.TransformPoint(point)) for point in np.eye(4, 3).tolist())
    return np.vstack([np.column_stack([*(axis - origin for axis in axes), origin]), [0, 0, 0, 1]])


def transform_of(matrix: np.ndarray) -> sitk.Transform:
    return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
