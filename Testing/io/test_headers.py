"""Files whose headers are unusual, contradictory or impossible."""

import bz2
import subprocess
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from dicom_samples import noise

from MultiModalSegLib import InputError
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io import images
from MultiModalSegLib.io.images import read_labels, read_volume, write_volume

pytestmark = pytest.mark.platform

HEART = builtin_task("heart")
VOXELS_XYZ = noise().voxels_zyx.T
AFFINE = np.diag([-1.0, -1, 1, 1]) @ noise().grid.zyx_to_lps[:, [2, 1, 0, 3]]


def exam_of(path, **fields):
    return read_exam(replace(Case("a", {"ct": path}), **fields), HEART)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("order", "<>")
def test_nifti_2_is_read_and_its_result_lies_on_it(tmp_path, name, order):
    header = nibabel.Nifti2Header(endianness=order)
    nibabel.Nifti2Image(VOXELS_XYZ, AFFINE, header, dtype="i2").to_filename(tmp_path / name)
    scan = read_volume(tmp_path / name)
    assert np.array_equal(scan.voxels_zyx, noise().voxels_zyx)
    assert scan.grid.matches(noise().grid)
    write_volume(scan, tmp_path / "b.nii.gz", scan=tmp_path / name)
    assert np.allclose(nibabel.load(tmp_path / "b.nii.gz").affine, AFFINE, atol=1e-4)


def test_the_panels_can_show_nifti_before_nibabel_is_installed(tmp_path, monkeypatch):
    write_volume(noise(), tmp_path / "a.nii.gz")
    monkeypatch.setattr(images, "find_spec", lambda name: None)
    monkeypatch.setattr("MultiModalSegLib.io.nifti.nibabel", None)
    assert np.array_equal(exam_of(tmp_path / "a.nii.gz").first.voxels_zyx, noise().upright().voxels_zyx)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
@pytest.mark.parametrize("spacing", [(1500, 1500, 1500), (0.0015, 0.0015, 0.0015), (900, 1, 1)])
def test_impossible_spacing_is_refused_before_the_voxels_are_read(tmp_path, name, spacing):
    write_volume(Volume(noise().voxels_zyx, Grid.upright((8, 10, 12), spacing)), tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-500])
    with pytest.raises(InputError, match="impossible spacing"):
        exam_of(tmp_path / name, trusted=True)


@pytest.mark.parametrize("sform_code", [1, 2])
@pytest.mark.parametrize(
    ("change", "qform_code", "cause"),
    [
        ((-1, 1, 1, 1), 1, "sform and its qform .* mirror"),
        ((2, 2, 2, 1), 1, "sform gives a spacing of 2.2 x 1.6 x 5 mm, its pixdim and qform 1.1 x 0.8 x 2.5"),
        ((0.5, 0.5, 0.5, 1), 0, "sform gives a spacing of 0.55 .* pixdim"),
    ],
)
def test_a_header_that_contradicts_itself(tmp_path, change, qform_code, sform_code, cause):
    image = nibabel.Nifti1Image(VOXELS_XYZ, None)
    image.header.set_qform(AFFINE, qform_code)
    image.header.set_sform(AFFINE * change, sform_code)
    image.to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match=cause):
        exam_of(tmp_path / "a.nii")
    assert exam_of(tmp_path / "a.nii", trusted=True).notes[0].code == "header-conflict"


def test_colours_and_bzip2_are_refused_for_what_they_are(tmp_path):
    colours = np.ones(VOXELS_XYZ.shape, [("R", "u1"), ("G", "u1"), ("B", "u1")])
    nibabel.Nifti1Image(colours, AFFINE).to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="colours"):
        exam_of(tmp_path / "a.nii")
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 12 10 8\nendian: little\nencoding: bzip2\n\n"
    (tmp_path / "a.nrrd").write_bytes(header + bz2.compress(noise().voxels_zyx.tobytes()))
    with pytest.raises(InputError, match="bzip2"):
        exam_of(tmp_path / "a.nrrd")


@pytest.mark.parametrize(
    ("values", "kind"), [((0, 1, 2, 4), "u1"), ((0, 1, 2, 7), "u1"), ((0, 205, 420, 850), "i2")]
)
def test_labels_that_were_rescaled_on_saving(tmp_path, values, kind):
    labels = np.array(values)[VOXELS_XYZ % 4]
    nibabel.Nifti1Image(labels.astype(float), AFFINE, dtype=kind).to_filename(tmp_path / "a.nii")
    assert np.array_equal(read_labels(tmp_path / "a.nii")[0].voxels_zyx, labels.T)


@pytest.mark.parametrize("values", [np.linspace(0, 1, 200), np.array([0, 0.7, 2]), np.array([0, 0.3])])
def test_fractions_are_still_no_labels(tmp_path, values):
    nibabel.Nifti1Image(values[VOXELS_XYZ % len(values)], AFFINE, dtype="u1").to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="fractions"):
        read_labels(tmp_path / "a.nii")


def test_our_own_process_reads_nifti_without_loading_pydicom(tmp_path):
    write_volume(noise(), tmp_path / "a.nii")
    code = (
        "import sys, pathlib, MultiModalSegLib.process as process, MultiModalSegLib.io.images as images\n"
        "process.claim_process()\n"
        "images.read_volume(pathlib.Path(sys.argv[1]))\n"
        "assert 'nibabel' in sys.modules and 'pydicom' not in sys.modules\n"
        "import pydicom"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.nii"], check=True)
