"""Where a volume's voxels lie in the world, that is, with its transforms applied."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike, NDArray

from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.messages import InputError

Matrix = NDArray[np.float64]

FLIP_LPS_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # either way
_MAX_GROWTH = 16


@dataclass(frozen=True)
class WorldGrid:
    ijk_to_ras: Matrix
    size_ijk: tuple[int, ...]

    def in_lps(self) -> Grid:
        columns, rows, slices = self.size_ijk
        return Grid((slices, rows, columns), FLIP_LPS_RAS @ self.ijk_to_ras[:, [2, 1, 0, 3]])


def ijk_to_local(volume: Any) -> Matrix:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return np.array(slicer.util.arrayFromVTKMatrix(matrix))


def local_to_world(volume: Any) -> Matrix | None:
    """None under a non-linear transform."""
    parent = volume.GetParentTransformNode()
    if parent is None:
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        return None
    matrix = vtk.vtkMatrix4x4()
    parent.GetMatrixTransformToWorld(matrix)
    return np.array(slicer.util.arrayFromVTKMatrix(matrix))


def own_grid(volume: Any, carrier: Any = None) -> WorldGrid | None:
    """The volume's voxel grid in the world; None if a transform bends or shears it, which no file can say.

    With a `carrier`, that node's transforms count in place of the volume's.
    """
    carrier = carrier or volume
    to_world = local_to_world(carrier)
    if to_world is None:
        return None
    matrix = to_world @ ijk_to_local(volume)
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < 1e-12:
        raise InputError(f"'{volume.GetName()}' has no extent in space. Check its spacing and its transform.")
    if carrier.GetParentTransformNode() and not is_rectangular(matrix):
        return None
    return WorldGrid(matrix, volume.GetImageData().GetDimensions())


def is_rectangular(matrix: Matrix) -> bool:
    axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    return bool(np.allclose(axes.T @ axes, np.eye(3), atol=1e-4))


def corners_lps_mm(region: Any) -> tuple[float, ...]:
    """Two opposite corners of the upright box around a markups ROI, in the world."""
    if min(region.GetSize()) <= 0:
        raise InputError(f"The region '{region.GetName()}' has no size. Place it, or choose None.")
    bounds = [0.0] * 6
    region.GetRASBounds(bounds)
    return (-bounds[1], -bounds[3], bounds[4], -bounds[0], -bounds[2], bounds[5])


def labelled_box_ras(segmentation: Any) -> Matrix | None:
    """The lowest and highest corner around the labelled voxels, in the world; None if there are none."""
    segments, corners = segmentation.GetSegmentation(), []
    for image in map(segments.GetLayerDataObject, range(segments.GetNumberOfLayers())):
        extent, to_local = [0, -1] * 3, vtk.vtkMatrix4x4()
        if slicer.vtkOrientedImageDataResample.CalculateEffectiveExtent(image, extent):
            image.GetImageToWorldMatrix(to_local)
            for index in product(extent[:2], extent[2:4], extent[4:]):
                corners.append([0.0] * 3)
                segmentation.TransformPointToWorld(to_local.MultiplyPoint((*index, 1))[:3], corners[-1])
    return np.array([np.min(corners, axis=0), np.max(corners, axis=0)]) if corners else None


def enclosing_grid(volume: Any) -> WorldGrid:
    """A rectangular grid around a bent or sheared volume, as like the volume's own as can be."""
    size = np.array(volume.GetImageData().GetDimensions())
    lattice = np.stack(np.meshgrid(*(np.linspace(0, n - 1, 9) for n in size)), axis=-1).reshape(-1, 3)
    indices = np.column_stack([lattice, np.ones(len(lattice))])
    to_world = vtk.vtkGeneralTransform()
    volume.GetParentTransformNode().GetTransformToWorld(to_world)
    points = np.array([to_world.TransformPoint(point[:3]) for point in indices @ ijk_to_local(volume).T])

    steps = np.linalg.lstsq(indices, points, rcond=None)[0][:3].T
    spacing_mm = np.linalg.norm(steps, axis=0)
    # The order makes the in-plane axes keep their direction, and the slice axis give way.
    axes, triangle = np.linalg.qr(steps)
    axes *= np.where(np.diag(triangle) < 0, -1, 1)
    along = points @ axes
    new_size = np.ceil(np.ptp(along, axis=0) / np.maximum(spacing_mm, 1e-9) - 1e-3) + 1
    if not new_size.prod() <= _MAX_GROWTH * size.prod():
        raise InputError(f"The transform of '{volume.GetName()}' distorts it too much. Check or remove it.")
    matrix = np.eye(4)
    matrix[:3, :3] = axes * spacing_mm
    matrix[:3, 3] = axes @ along.min(axis=0)
    return WorldGrid(matrix, tuple(int(n) for n in new_size))


def grid_to_voxels(grid: WorldGrid, volume: Any, carrier: Any = None) -> Any:
    """A VTK transform from the grid's indices to the volume's, unaffected by later changes to the scene."""
    transform = vtk.vtkGeneralTransform()
    transform.PostMultiply()
    transform.Concatenate(slicer.util.vtkMatrixFromArray(grid.ijk_to_ras))
    if parent := (carrier or volume).GetParentTransformNode():
        live, frozen = vtk.vtkGeneralTransform(), vtk.vtkGeneralTransform()
        parent.GetTransformFromWorld(live)
        slicer.vtkMRMLTransformNode.DeepCopyTransform(frozen, live)
        transform.Concatenate(frozen)
    transform.Concatenate(slicer.util.vtkMatrixFromArray(np.linalg.inv(ijk_to_local(volume))))
    linear = vtk.vtkTransform()
    return linear if slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear) else transform


def flipped(point: ArrayLike) -> tuple[float, ...]:
    """From LPS to RAS, or back."""
    return tuple(np.multiply(point, (-1, -1, 1)).tolist())


def flipped_transform(matrix: ArrayLike) -> Matrix:
    """The same movement in RAS as it is in LPS, or back."""
    return FLIP_LPS_RAS @ np.asarray(matrix) @ FLIP_LPS_RAS


def lps_to_world(node: Any, point_lps_mm: ArrayLike) -> tuple[float, ...]:
    """From the node's own coordinates, in LPS, to the world's, in RAS."""
    world = [0.0] * 3
    node.TransformPointToWorld(flipped(point_lps_mm), world)
    return tuple(world)
