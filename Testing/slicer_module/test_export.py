"""Exported files must hold each voxel where Slicer shows it. SimpleITK is the independent reader."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from MultiModalSegUI.scene import export

from MultiModalSegLib.messages import InputError
from slicer_module.scenes import add_scan, put_under, rigid, warp

OBLIQUE = rigid(25, (-20, 5, -10)) @ np.diag([1.5, -1.0, 2.0, 1.0])
SHEAR = np.array([[1, 0, 0.4, 3], [0, 1, 0.2, 0], [0, 0, 1, -5], [0, 0, 0, 1.0]])
SPOT_IJK = (30, 12, 20)


def add_spot(name="spot"):
    k, j, i = np.indices((32, 36, 40))
    distance_squared = (i - SPOT_IJK[0]) ** 2 + (j - SPOT_IJK[1]) ** 2 + (k - SPOT_IJK[2]) ** 2
    return add_scan(name, (2000 * np.exp(-distance_squared / 8) - 1000).astype(np.int16), OBLIQUE)


def write(inputs, folder):
    exports = export.plan_exports(inputs, folder)
    assert list(export.write_exports(exports))[-1] == 1
    return [sitk.ReadImage(item.path) for item in exports]


def spot_in_file_ras(image):
    weights = np.maximum(sitk.GetArrayFromImage(image), 0)
    index = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)][::-1]
    return np.multiply(image.TransformContinuousIndexToPhysicalPoint(index), (-1, -1, 1))


def spot_in_scene_ras(volume):
    world = [0.0] * 3
    volume.TransformPointToWorld((OBLIQUE @ (*SPOT_IJK, 1))[:3], world)
    return world


@pytest.fixture(autouse=True)
def several_slabs(monkeypatch):
    monkeypatch.setattr(export, "_VOXELS_PER_STEP", 10_000)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "uint16", "int32", "float32", "float64"])
def test_voxels_are_written_exactly(dtype, tmp_path):
    voxels = np.random.default_rng(0).uniform(0, 100, (30, 20, 40)).astype(dtype)
    (image,) = write({"t1": add_scan("scan", voxels)}, tmp_path)
    assert sitk.GetArrayFromImage(image).dtype == dtype
    assert np.array_equal(sitk.GetArrayFromImage(image), voxels)


@pytest.mark.parametrize(
    ("transforms", "resampled"),
    [
        ([], False),
        ([rigid(70, (30, -8, 4))], False),
        ([np.diag([-2.0, 2, 2, 1]), rigid(20, (1, 2, 3))], False),
        ([SHEAR], True),
        ([warp((25, 0, -10), 15)], True),
        ([rigid(70, (30, -8, 4)), warp((25, 0, -10), 15)], True),
    ],
    ids=["none", "rigid", "mirrored and nested", "shear", "warp", "rigid under warp"],
)
def test_the_file_shows_the_scan_where_slicer_does(transforms, resampled, tmp_path):
    child = volume = add_spot()
    for transform in transforms:
        child = put_under(transform, child)
    (image,) = write({"t1": volume}, tmp_path)
    assert spot_in_file_ras(image) == pytest.approx(spot_in_scene_ras(volume), abs=0.2)
    direction = np.reshape(image.GetDirection(), (3, 3))
    assert np.allclose(direction.T @ direction, np.eye(3), atol=1e-6)
    voxels = sitk.GetArrayFromImage(image)
    assert np.array_equal(voxels, slicer.util.arrayFromVolume(volume)) != resampled
    assert np.all(voxels[[0, -1]][:, [0, -1]][:, :, [0, -1]] == -1000), "padding must look like air"


@pytest.mark.parametrize("transform", [rigid(5, (-4, -2, 1)), warp((4, 0, 2), 3)], ids=["rigid", "warp"])
def test_a_scan_that_the_user_aligned_is_put_on_the_first_ones_grid(transform, tmp_path):
    fixed, moved = add_spot("fixed"), add_spot("moved")
    put_under(transform, moved)
    first, second = write({"t1": fixed, "t2": moved}, tmp_path)
    assert first.IsSameImageGeometryAs(second)
    assert spot_in_file_ras(second) == pytest.approx(spot_in_scene_ras(moved), abs=0.2)


def test_moving_a_transform_midway_does_not_tear_the_scan(tmp_path):
    volume = add_spot()
    transform = put_under(SHEAR, volume)
    expected = spot_in_scene_ras(volume)
    exports = export.plan_exports({"t1": volume}, tmp_path)
    for _ in export.write_exports(exports):
        transform.SetMatrixTransformToParent(vtk.vtkMatrix4x4())
    assert spot_in_file_ras(sitk.ReadImage(exports[0].path)) == pytest.approx(expected, abs=0.2)


def test_volumes_that_are_not_scans_are_refused_by_name(tmp_path):
    empty = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "empty")
    labels = slicer.util.addVolumeFromArray(
        np.ones((5, 5, 5), np.uint8), None, "l", "vtkMRMLLabelMapVolumeNode"
    )
    flat = add_spot("flat")
    put_under(np.diag([1.0, 1, 0, 1]), flat)
    for volume, message in ((empty, "'empty' holds no"), (labels, "'l' is a label"), (flat, "'flat' has no")):
        with pytest.raises(InputError, match=message):
            export.plan_exports({"t1": volume}, tmp_path)


def test_names_cannot_lead_files_out_of_the_folder(tmp_path):
    (item,) = export.plan_exports({"../t1": add_scan("../a/b: c")}, tmp_path)
    assert item.path.resolve().parent == tmp_path.resolve()
