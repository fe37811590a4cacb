import time
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from geometry import axis_orders, random_volume, restored, seeds
from hypothesis import given

from MultiModalSegLib import InputError
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box, from_upright
from MultiModalSegLib.io.images import read_labels, read_volume, write_volume


@given(seeds, axis_orders)
def test_every_axis_order_has_the_same_upright_form(seed, axes):
    volume = random_volume(seed)
    one, other = volume.upright(), restored(volume, *axes).upright()
    assert np.array_equal(one.voxels_zyx, other.voxels_zyx)
    assert one.grid.matches(other.grid)
    assert (
        volume.fingerprint() == restored(volume, *axes).fingerprint() != random_volume(seed + 1).fingerprint()
    )


@given(seeds)
def test_upright_keeps_each_voxel_in_place_and_can_be_undone(seed):
    volume = random_volume(seed)
    volume.voxels_zyx[1, 2, 3] = 2000
    upright = volume.upright()
    moved_to = np.argwhere(upright.voxels_zyx == 2000)[0]
    assert np.allclose(upright.grid.to_lps_mm(moved_to), volume.grid.to_lps_mm(np.array([1, 2, 3])))
    assert np.all(np.diag(upright.grid.zyx_to_lps[2::-1, :3]) > 0)
    assert np.array_equal(from_upright(upright.voxels_zyx, volume.grid).voxels_zyx, volume.voxels_zyx)


@given(seeds)
def test_bounding_box_is_tight(seed):
    mask = random_volume(seed).voxels_zyx > 980
    points = np.argwhere(mask)
    expected = tuple(map(slice, points.min(0), points.max(0) + 1)) if len(points) else None
    assert bounding_box(mask) == expected


def test_grids_half_a_voxel_apart_differ():
    grid = Grid.upright((5, 6, 7))
    shifted = grid.zyx_to_lps.copy()
    shifted[0, 3] = 0.5
    assert not grid.matches(Grid(grid.shape_zyx, shifted))


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nii", "a.nrrd", "a.mha", "Zoë b.NRRD", "A.NII.GZ", "A.MHA"])
def test_files_keep_voxels_and_geometry(tmp_path, name):
    volume = random_volume(3)
    write_volume(volume, tmp_path / name)
    read = read_volume(tmp_path / name)
    assert np.array_equal(read.voxels_zyx, volume.voxels_zyx)
    assert read.grid.matches(volume.grid)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_geometry_agrees_with_another_reader(tmp_path):
    volume = random_volume(4)
    write_volume(volume, tmp_path / "a.nii.gz")
    image = nibabel.load(tmp_path / "a.nii.gz")
    assert np.array_equal(np.asarray(image.dataobj).T, volume.voxels_zyx)
    assert np.allclose(
        (image.affine @ [3, 2, 1, 1])[:3] * [-1, -1, 1], volume.grid.to_lps_mm(np.array([1, 2, 3]))
    )


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nii", "a.nrrd", "a.mha"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    voxels = np.random.default_rng(0).integers(0, 1000, (30, 30, 30)).astype(np.int16)
    write_volume(Volume(voxels, Grid.upright(voxels.shape)), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(InputError, match=name):
        read_volume(tmp_path / name)


def test_a_huge_scan_is_refused_from_its_header(tmp_path):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n"
    (tmp_path / "a.nrrd").write_text(header)
    with pytest.raises(InputError, match="limit"):
        read_volume(tmp_path / "a.nrrd")


def test_float_label_maps_are_read_but_fractions_are_not(tmp_path):
    grid = Grid.upright((4, 4, 4))
    write_volume(Volume(np.full(grid.shape_zyx, 419.99999, np.float32), grid), tmp_path / "whole.nii")
    write_volume(Volume(np.full(grid.shape_zyx, 0.4, np.float32), grid), tmp_path / "soft.nii")
    assert np.all(read_labels(tmp_path / "whole.nii")[0].voxels_zyx == 420)
    with pytest.raises(InputError, match="fractions"):
        read_labels(tmp_path / "soft.nii")


def test_threads_enter_itk_one_at_a_time(tmp_path, monkeypatch):
    inside, most = [], []

    class Watched(sitk.ImageFileReader):
        def ReadImageInformation(self):
            inside.append(self)
            time.sleep(0.01)
            most.append(len(inside))
            inside.pop()
            super().ReadImageInformation()

    write_volume(random_volume(0), tmp_path / "a.nii.gz")
    monkeypatch.setattr(sitk, "ImageFileReader", Watched)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_volume, [tmp_path / "a.nii.gz"] * 4))
    assert most == [1] * 4
