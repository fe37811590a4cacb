"""Making tidy challenge scans look like a clinic's: moved, thick-sliced, in a skull, or in a longer field."""

import numpy as np
import SimpleITK as sitk
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.spatial.resampling import resampled


def saved(scans, folder):
    files = {name: folder / f"exam_{name}.nii" for name in scans}
    for name, path in files.items():
        write_volume(scans[name], path)
    return files


def moved(scan, rng, degrees=6, shift_mm=8):
    """The head turned and shifted by just so much, in a random direction, within the same field of view."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    matrix = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix()
    centre = scan.grid.to_lps_mm(np.array(scan.grid.shape_zyx) / 2)
    motion = sitk.AffineTransform(matrix.ravel().tolist(), (direction * shift_mm).tolist(), centre.tolist())
    return resampled(scan, scan.grid, motion)


def thick_sliced(scan, slice_mm):
    """Each new slice is the mean of the slab that it covers."""
    grid = scan.grid.rescaled(np.array([slice_mm, *scan.grid.spacing_zyx_mm[1:]]))
    edges = np.linspace(0, len(scan.voxels_zyx), grid.shape_zyx[0] + 1)
    old = np.arange(len(scan.voxels_zyx))
    overlap = (np.minimum(edges[1:, None], old + 1) - np.maximum(edges[:-1, None], old)).clip(0)
    weights = (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
    return Volume(np.tensordot(weights, scan.voxels_zyx.astype(np.float32), 1), grid)


def padded(scan, before, after):
    matrix = scan.grid.zyx_to_lps.copy()
    matrix[:3, 3] = scan.grid.to_lps_mm(-np.broadcast_to(before, 3))
    voxels = np.pad(scan.voxels_zyx, np.column_stack(np.broadcast_arrays(before, after, range(3))[:2]))
    return Volume(voxels, Grid(voxels.shape, matrix))


def in_drawn_skull(scan):
    """Dark bone and bright scalp around a stripped brain of 1 mm voxels."""
    scan = padded(scan, 12, 12)
    brain = scan.voxels_zyx > 0
    outside_mm = ndimage.distance_transform_edt(~brain[::2, ::2, ::2], 2)
    outside_mm = outside_mm[np.ix_(*(np.arange(size) // 2 for size in brain.shape))]
    shell = np.select([outside_mm < 7, outside_mm < 13], [0.08, 1.5]) * np.median(scan.voxels_zyx[brain])
    return Volume(np.where(brain, scan.voxels_zyx, shell).astype(np.float32), scan.grid)


def in_real_head(scan, brain, head, head_mask):
    """A real head stretched to fit around a stripped brain, which stays as it is."""

    def moments(mask, grid):
        points = grid.to_lps_mm(np.argwhere(mask)[::17])
        return points.mean(axis=0), linalg.sqrtm(np.cov(points.T))

    (centre, spread), (own_centre, own_spread) = (
        moments(brain, scan.grid),
        moments(head_mask.voxels_zyx, head.grid),
    )
    matrix = own_spread @ np.linalg.inv(spread) / 1.02
    fit = sitk.AffineTransform(matrix.ravel().tolist(), (own_centre - matrix @ centre).tolist())
    own_brain = head.voxels_zyx[head_mask.voxels_zyx > 0]
    fluid = np.percentile(own_brain, 3)  # fills the gaps between the two outlines
    empty = Volume(np.where(head_mask.voxels_zyx > 0, fluid, head.voxels_zyx).astype(np.float32), head.grid)
    around = (
        resampled(empty, scan.grid, fit).voxels_zyx * np.median(scan.voxels_zyx[brain]) / np.median(own_brain)
    )
    return Volume(np.where(brain, scan.voxels_zyx, around).astype(np.float32), scan.grid)


def in_longer_field(scan, other, below):
    """An upright scan in a field twice as long, `below` slices up, filled out with slices of `other`."""
    depth = len(scan.voxels_zyx)
    shape = other.grid.rescaled(scan.grid.spacing_zyx_mm)
    filler = resampled(other, shape).voxels_zyx
    rows, columns = (
        (np.arange(size) + (own - size) // 2).clip(0, own - 1)
        for size, own in zip(scan.grid.shape_zyx[1:], filler.shape[1:], strict=True)
    )
    filler = np.pad(filler[:, rows][:, :, columns], ((0, 2 * depth), (0, 0), (0, 0)), mode="symmetric")[
        : 2 * depth
    ]
    filler[below : below + depth] = scan.voxels_zyx
    return Volume(filler, padded(scan, (below, 0, 0), (depth - below, 0, 0)).grid)
