import json
import tracemalloc

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from dicom_samples import noise

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io.images import read_labels, read_volume, write_volume
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.spatial.itk import to_image
from MultiModalSegLib.workflows.inputs import task_and_cases

pytestmark = pytest.mark.platform

VOXELS_XYZ = noise().voxels_zyx.T
AFFINE = np.array([[-1.1, 0, 0, 30], [0, -0.8, 0, -12], [0, 0, 2.5, 7], [0, 0, 0, 1]])
FOUR = ("flair", "t1", "t1ce", "t2")


def exam_of(inputs, **options):
    task, (case,) = task_and_cases(inputs, None, None, **options)
    return read_exam(case, task)


def nifti(path, voxels_xyz=VOXELS_XYZ, sform=(AFFINE, 1), qform=(AFFINE, 1), order="<"):
    image = nibabel.Nifti1Image(
        voxels_xyz, None, nibabel.Nifti1Header(endianness=order), dtype=voxels_xyz.dtype
    )
    image.set_qform(*qform)
    image.set_sform(*sform)
    image.to_filename(path)
    return path


def stack(path, volumes):
    """NIfTI has a fourth axis; NRRD and MetaImage have several values in a voxel."""
    images = [to_image(volume) for volume in volumes]
    sitk.WriteImage(sitk.JoinSeries(images) if ".nii" in path.name else sitk.Compose(images), path)
    return path


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_a_4d_file_in_a_stated_order(tmp_path, name):
    path = stack(tmp_path / name, map(noise, range(4)))
    with pytest.raises(InputError, match="order="):
        exam_of(path)
    exams = [exam_of(path, order="FLAIR,t1,t1ce,t2")]
    (tmp_path / "dataset.json").write_text(
        '{"modality": {"0": "FLAIR", "1": "T1w", "2": "t1gd", "3": "T2w"}}'
    )
    for exam in (*exams, exam_of(tmp_path), exam_of(dict.fromkeys(FOUR, path))):
        assert exam.grid.matches(noise().grid)
        for seed, sequence in enumerate(FOUR):
            assert np.array_equal(exam.scans[sequence].voxels_zyx, noise(seed).upright().voxels_zyx)
    for order in ("t1,t2", "t1,t1,t2,flair", "t1,t2,flair,dwi"):
        with pytest.raises(InputError, match="order="):
            exam_of(path, order=order)


def test_a_real_4d_file_is_ordered_by_its_contrasts_only_if_sure(shared_data, tmp_path):
    folder = shared_data / "originals" / "brain" / "BraTS2021_00495"
    scans = {
        name: read_volume(folder / f"{folder.name}_{name}.nii.gz") for name in ("t2", "t1ce", "flair", "t1")
    }
    exam = exam_of(stack(tmp_path / "a.nii", scans.values()))
    assert all(
        np.array_equal(exam.scans[name].voxels_zyx, scans[name].upright().voxels_zyx) for name in scans
    )
    assert "t2, t1ce, flair, t1, going by their tissue contrasts" in exam.notes[0].cause
    with pytest.raises(InputError, match="order="):
        exam_of(stack(tmp_path / "b.nii", [scans[name] for name in ("t2", "t1", "flair", "t1")]))


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_several_phases_in_one_file_are_named(tmp_path, name):
    with pytest.raises(InputError, match="3 phases, and only one can be taken here"):
        exam_of({"ct": stack(tmp_path / name, map(noise, range(3)))})


def test_a_last_axis_of_length_1(tmp_path):
    sitk.WriteImage(sitk.JoinSeries([to_image(noise())]), tmp_path / "a.nrrd")
    for path in (tmp_path / "a.nrrd", nifti(tmp_path / "a.nii", VOXELS_XYZ[..., None])):
        assert np.array_equal(exam_of({"ct": path}).first.voxels_zyx, noise().voxels_zyx)


def leaning(amount):
    affine = AFFINE.copy()
    affine[1, 2] = amount
    return affine


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("sform", "qform", "note"),
    [
        ((leaning(0.02), 2), (AFFINE, 0), None),
        ((leaning(0.02), 1), (AFFINE, 1), None),
        ((np.diag([1.1, 0.8, 2.5, 1]), 2), (AFFINE, 1), "sform"),
        ((AFFINE, 0), (AFFINE, 1), None),
        ((AFFINE, 0), (AFFINE, 0), "orientation"),
    ],
)
def test_a_result_lies_on_an_odd_header_in_any_reader(tmp_path, capfd, sform, qform, note, order):
    scan, result = nifti(tmp_path / "a.nii.gz", sform=sform, qform=qform, order=order), tmp_path / "b.NII.GZ"
    task, (case,) = task_and_cases({"ct": scan}, None, None)
    exam = read_exam(case, task)
    assert [note in text.cause for text in exam.notes] == [True] * bool(note)
    labels = Volume((noise().voxels_zyx % 8).astype(np.uint8), exam.grid)
    write_labels(labels, result, task, task.structures, "test", case.grid_source(task))
    assert np.array_equal(nibabel.load(result).affine, nibabel.load(scan).affine)
    assert np.array_equal(nibabel.load(result).get_fdata().T, labels.voxels_zyx)
    assert read_volume(result).grid.matches(exam.grid)
    assert not capfd.readouterr().err


def test_a_steeply_sheared_header_is_named(tmp_path):
    with pytest.raises(InputError, match="sheared by 22 degrees"):
        read_volume(nifti(tmp_path / "a.nii", sform=(leaning(1), 1)))


def test_a_real_scale_slope(shared_data):
    path = shared_data / "originals" / "heart_ct" / "ct_train_1004_image.nii.gz"
    theirs = nibabel.load(path).dataobj
    assert theirs.slope != 1
    assert np.allclose(read_volume(path).voxels_zyx[20], theirs[:, :, 20].T, atol=1e-3)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd"])
def test_nan_voxels_count_as_0(tmp_path, name):
    voxels = noise().voxels_zyx.astype(np.float32)
    voxels[0, 0, :2] = np.nan, np.inf
    write_volume(Volume(voxels, noise().grid), tmp_path / name)
    voxels[0, 0, :2] = 0
    assert np.array_equal(exam_of({"mr": tmp_path / name}).first.voxels_zyx, voxels)
    write_volume(Volume(np.where(voxels > 900, 2.0, np.nan), noise().grid), tmp_path / name)
    assert np.array_equal(read_labels(tmp_path / name)[0].voxels_zyx, (voxels > 900) * 2)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha", ".nhdr", ".mhd"])
def test_damaged_files_give_one_message_and_no_noise(tmp_path, capfd, ending, packed):
    sitk.WriteImage(to_image(noise(shape_zyx=(20, 20, 20))), tmp_path / f"a{ending}", packed)
    largest = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    whole = largest.read_bytes()
    for content in (
        whole[:-40],
        whole[: len(whole) // 2],
        whole[:100],
        b"",
        b"<html>Not found</html>\n" * 40,
    ):
        largest.write_bytes(content)
        assert main(["segment", "--flair", str(tmp_path / f"a{ending}"), "-o", str(tmp_path / "o.nrrd")]) == 2
        printed = capfd.readouterr()
        assert (printed.out, printed.err.count("\n")) == ("", 1)
        assert f"a{ending}" in printed.err
        assert "cut short" in printed.err


def test_the_size_limit_is_read_from_the_header(tmp_path):
    for slices, cause in ((2000, "cut short"), (5000, "limit")):
        header = nibabel.Nifti1Header()
        header.set_data_shape((512, 512, slices))
        (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(1000))
        with pytest.raises(InputError, match=cause):
            exam_of({"ct": tmp_path / "a.nii"})


def test_damage_inside_a_packed_file_is_noticed(tmp_path):
    content = bytearray(nifti(tmp_path / "a.nii.gz", noise(shape_zyx=(60, 60, 60)).voxels_zyx).read_bytes())
    content[-2000:-1900] = bytes(100)
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_volume(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
def test_nifti_number_types(tmp_path, kind, order):
    voxels_xyz = (VOXELS_XYZ - 500).astype(kind)
    assert np.array_equal(
        read_volume(nifti(tmp_path / "a.nii", voxels_xyz, order=order)).voxels_zyx.T, voxels_xyz
    )


@pytest.mark.parametrize(("name", "copies"), [("a.nii", 1), ("a.nrrd", 0)])
def test_reading_holds_the_voxels_once(tmp_path, name, copies):
    voxels = np.random.default_rng(0).random((100, 100, 100), np.float32)
    write_volume(Volume(voxels, Grid.upright(voxels.shape)), tmp_path / name)
    tracemalloc.start()  # sees NumPy's memory, but not ITK's
    exam = exam_of({"ct": tmp_path / name})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < voxels.nbytes * (copies + 0.25)
    assert np.array_equal(exam.first.voxels_zyx, voxels)


def test_a_decathlon_folder_is_segmented_like_its_separate_files(synthetic_files, tmp_path):
    (tmp_path / "imagesTr").mkdir()
    stack(tmp_path / "imagesTr" / "BRATS_001.nii", [read_volume(synthetic_files[name]) for name in FOUR])
    (tmp_path / "dataset.json").write_text(json.dumps({"modality": dict(enumerate(FOUR))}))
    assert main(["segment", str(tmp_path), "-o", str(tmp_path / "out")]) == 0
    found = read_volume(tmp_path / "out" / "BRATS_001.nii.gz").voxels_zyx
    assert found.any()
    assert np.array_equal(found, segment(synthetic_files).labels)


def test_compare_can_be_forced_past_a_check(synthetic_files, tmp_path, capsys):
    scan = read_volume(synthetic_files["flair"])
    write_volume(Volume(scan.voxels_zyx // 100, scan.grid), tmp_path / "coarse.nii")
    write_volume(Volume((scan.voxels_zyx > 600).astype(np.uint8) * 5, scan.grid), tmp_path / "seg.nii")
    command = ["compare", "--flair", str(tmp_path / "coarse.nii"), "--model", "brain", "--no-report"]
    command += ["--reference", str(tmp_path / "seg.nii"), "-o", str(tmp_path / "out")]
    assert main([*command, "--force"]) == 0
    assert main(command) == 2  # the forced result is not resumed
    assert "--force" in capsys.readouterr().err
