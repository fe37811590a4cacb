"""A result appears whole or not at all, and replaces nothing that a person changed."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from geometry import random_volume, seeds
from hypothesis import given

from MultiModalSegLib import InputError
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.formats import OWN_MARK
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.io.provenance import checksum_of
from MultiModalSegLib.io.results import write_labels

BRAIN = builtin_task("brain")
ENDINGS = [".nii.gz", ".nii", ".nrrd", ".seg.nrrd", ".mha"]


def labels(seed):
    return Volume(
        np.random.default_rng(seed).integers(0, 4, (20, 21, 22), np.uint8), Grid.upright((20, 21, 22))
    )


def write(seed, path, task=BRAIN):
    return write_labels(labels(seed), path, task, task.structures, "test")


def holds(path, seed):
    return np.array_equal(read_volume(path).voxels_zyx, labels(seed).voxels_zyx)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_that_is_silently_cut_short_does_not_replace_the_good_one(ending, tmp_path, monkeypatch):
    path, write_image = tmp_path / f"result{ending}", sitk.WriteImage
    write(0, path)

    def on_a_full_disk(image, name, **options):
        write_image(image, name, **options)
        size = Path(name).stat().st_size
        os.truncate(name, size - 700 if size > 700 else size - 4)

    monkeypatch.setattr(sitk, "WriteImage", on_a_full_disk)
    with pytest.raises(InputError, match="free some space"):
        write(1, path)
    assert holds(path, 0) and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["brain", "Tumör " * 12])
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_untouched_result_is_replaced_and_an_edited_one_is_kept(ending, name, tmp_path):
    path, task = tmp_path / f"result{ending}", replace(BRAIN, name=name)
    write(0, path, task)
    assert write(1, path, task) == [] and holds(path, 1)
    image = sitk.ReadImage(path)
    image[3, 3, 3] = 3 - image[3, 3, 3]
    sitk.WriteImage(image, path)
    edited = path.read_bytes()
    with pytest.raises(InputError) as refusal:
        write(1, path)
    assert refusal.value.notes[0].code == "edited-result" and path.read_bytes() == edited


def test_an_edit_that_nibabel_saved_as_floats_is_kept(tmp_path):
    write(0, path := tmp_path / "result.nii.gz")
    image = nibabel.load(path)
    edit = nibabel.Nifti1Image(image.get_fdata().clip(0, 2), image.affine, image.header)
    edit.set_data_dtype(np.float32)
    nibabel.save(edit, path)
    with pytest.raises(InputError, match="has been changed"):
        write(0, path)
    assert read_volume(path).voxels_zyx.max() == 2


def test_a_result_from_before_checksums_is_set_aside_unless_it_is_equal(tmp_path):
    path, header = tmp_path / "result.nii.gz", dict.fromkeys(("descrip", "ITK_FileNotes"), OWN_MARK + "brain")
    write_volume(labels(0), path, header)
    assert write(0, path) == []
    write_volume(labels(0), path, header)
    (note,) = write(1, path)
    (copy,) = (tmp_path / ".replaced").glob("*/result.nii.gz")
    assert holds(path, 1) and holds(copy, 0) and str(copy) in note.cause


@given(seeds)
def test_a_checksum_sees_any_one_voxel_and_any_shift_but_no_number_type(seed):
    voxels = np.pad(random_volume(seed).voxels_zyx % 4, 2)
    changed = voxels.copy()
    changed.flat[seed % voxels.size] += 1
    assert checksum_of(voxels) == checksum_of(voxels.astype(np.float32))
    assert checksum_of(voxels) not in (checksum_of(changed), checksum_of(np.roll(voxels, 1, seed % 3)))


@pytest.mark.skipif(os.name != "posix", reason="elsewhere a draft is removed after a day")
def test_the_draft_of_a_killed_writer_goes_and_that_of_a_live_one_stays(tmp_path):
    script = (
        "import sys, pathlib, MultiModalSegLib.storage as storage\n"
        "with storage.whole_or_nothing(pathlib.Path(sys.argv[1])): print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, tmp_path / "other.nii"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write(0, tmp_path / "result.nii")
        assert len(list(tmp_path.glob(".partial-*"))) == 1
        writer.kill()
    write(0, tmp_path / "result.nii")
    assert not list(tmp_path.glob(".partial-*"))
