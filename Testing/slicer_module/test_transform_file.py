import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.io.transforms import write_transform
from MultiModalSegLib.spatial.movement import movement_of


def test_slicer_reads_a_saved_transform_as_one_that_moves_the_scan_into_place(tmp_path):
    to_scan = np.eye(4)
    to_scan[:3, :3], to_scan[:3, 3] = Rotation.from_rotvec((0.1, -0.2, 0.3)).as_matrix(), (28, -3, 5)
    write_transform(movement_of(to_scan, Grid.upright((1, 1, 1))), tmp_path / "flair_to_t1ce.tfm")
    node, storage = slicer.vtkMRMLTransformNode(), slicer.vtkMRMLTransformStorageNode()
    storage.SetFileName(str(tmp_path / "flair_to_t1ce.tfm"))
    assert storage.ReadData(node) and node.GetMatrixTransformToParent(matrix := vtk.vtkMatrix4x4())
    in_scan_ras = to_scan @ (10, 20, 30, 1) * (-1, -1, 1, 1)
    assert matrix.MultiplyDoublePoint(in_scan_ras) == pytest.approx((-10, -20, 30, 1))
