"""Brain exams that are not stripped and aligned, and those that are given wrongly."""

import numpy as np
import pytest
from exam_changes import in_drawn_skull, moved, saved, thick_sliced
from scipy import ndimage

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.cli.main import main
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.tasks.brain.phantom import synthetic_head
from MultiModalSegLib.tasks.brain.skull import stripped_under_haze

SEQUENCES = ("t1ce", "t1", "t2", "flair")


@pytest.fixture(scope="module")
def real(shared_data):
    folder = shared_data / "originals" / "brain" / "BraTS2021_00495"
    return {name: folder / f"{folder.name}_{name}.nii.gz" for name in SEQUENCES}


@pytest.fixture(scope="module")
def phantom():
    return synthetic_head()


def whole_tumour_dice(result, truth):
    labels = result.cases[0].labels
    found = resampled(Volume(labels.voxels_zyx > 0, labels.grid), truth.grid).voxels_zyx > 0.5
    return dice(found, truth.voxels_zyx > 0)


def test_moved_thick_sequences_are_registered(real, tmp_path):
    rng = np.random.default_rng(0)
    changed = {name: thick_sliced(moved(read_volume(real[name]), rng), 3) for name in ("t2", "flair")}
    result = segment(real | saved(changed, tmp_path))
    assert result.cases[0].labels.grid.matches(read_volume(real["t1ce"]).grid)
    assert whole_tumour_dice(result, segment(real).cases[0].labels) > 0.93
    assert "registered" in result.cases[0].notes[0].cause


def test_a_moved_sequence_on_the_same_grid_is_noticed(phantom, tmp_path):
    scans, truth = phantom
    flair = moved(scans["flair"], np.random.default_rng(1), shift_mm=5)
    assert whole_tumour_dice(segment(saved(scans | {"flair": flair}, tmp_path)), truth) > 0.85


def test_a_thick_head_gets_its_result_and_mask_on_its_own_grid(real, tmp_path):
    heads = {name: thick_sliced(in_drawn_skull(read_volume(real[name])), 5.5) for name in ("t1ce", "flair")}
    result = segment(saved(heads, tmp_path), save_mask=tmp_path / "mask.nii.gz")
    mask = read_volume(tmp_path / "mask.nii.gz")
    assert result.cases[0].labels.grid.matches(heads["t1ce"].grid)
    assert mask.grid.matches(heads["t1ce"].grid)
    assert whole_tumour_dice(result, segment(real).cases[0].labels) > 0.85
    brain = read_volume(real["t1ce"])
    assert dice(resampled(mask, brain.grid).voxels_zyx > 0.5, brain.voxels_zyx > 0) > 0.95


def test_the_users_own_mask_is_the_one_used(phantom, tmp_path):
    scans, truth = phantom
    mask = Volume((scans["t2"].voxels_zyx > 0).astype(np.uint8), truth.grid)
    mask.voxels_zyx[:20] = 0
    write_volume(mask, tmp_path / "own.nrrd")
    files = saved({"flair": in_drawn_skull(scans["flair"])}, tmp_path)
    result = segment(files, mask=tmp_path / "own.nrrd", save_mask=tmp_path / "used.nrrd")
    assert np.allclose(resampled(read_volume(tmp_path / "used.nrrd"), mask.grid).voxels_zyx, mask.voxels_zyx)
    assert whole_tumour_dice(result, truth) > 0.8


def test_a_mask_of_the_tumour_is_no_brain_mask(phantom, synthetic_files, tmp_path):
    write_volume(phantom[1], tmp_path / "tumour.nrrd")
    with pytest.raises(InputError, match="mask of the whole brain"):
        segment(synthetic_files, mask=tmp_path / "tumour.nrrd")


@pytest.mark.parametrize("haze", ["ringing", "noise"])
def test_a_stripped_brain_amid_faint_values_is_not_taken_for_a_head(real, haze, tmp_path):
    files = {name: real[name] for name in ("t1ce", "flair")}
    scans = {}
    for name, path in files.items():
        scan = read_volume(path)
        voxels = scan.voxels_zyx * np.float32(4)  # bright enough for the ringing to reach the values of air
        if haze == "ringing":
            voxels = ndimage.shift(voxels, 0.2)
        else:
            voxels += np.random.default_rng(0).normal(0, 5, voxels.shape)
        scans[name] = Volume(voxels, scan.grid)
    result = segment(saved(scans, tmp_path))
    assert "Faint values" in result.cases[0].notes[0].cause
    assert not any("skull" in note.cause for note in result.cases[0].notes)
    assert whole_tumour_dice(result, segment(files).cases[0].labels) > 0.95


def test_a_small_head_with_bright_bone_is_not_taken_for_a_hazy_brain():
    z, y, x = np.ogrid[-50:50, -55:55, -50:50]
    radius = np.sqrt((z / 42) ** 2 + (y / 46) ** 2 + (x / 38) ** 2)
    noise = np.random.default_rng(0).uniform(0, 10, radius.shape)
    grid = Grid.upright(radius.shape, (2, 2, 2))
    brain, head = (np.select([radius < 0.85, radius < 1], [500, around]) + noise for around in (0, 400))
    assert stripped_under_haze(Volume(brain, grid))
    assert stripped_under_haze(Volume(head, grid)) is None


def test_a_bright_head_that_a_spline_made_ring_is_no_ct(phantom, tmp_path):
    scans, truth = phantom
    head = in_drawn_skull(scans["flair"])
    voxels = ndimage.shift(head.voxels_zyx * np.float32(20000 / head.voxels_zyx.max()), 0.5)
    assert np.mean(voxels < -200) > 0.001
    assert whole_tumour_dice(segment(saved({"flair": Volume(voxels, head.grid)}, tmp_path)), truth) > 0.8


def test_a_first_scan_that_shows_part_of_the_brain_is_named(real, tmp_path):
    slab = read_volume(real["t1ce"]).cropped((slice(70, 120), slice(0, 240), slice(0, 240)))
    result = segment({"flair": real["flair"]} | saved({"t1ce": slab}, tmp_path))
    assert "t1ce shows only" in result.cases[0].notes[0].cause
    assert "missing from the labels" in result.cases[0].notes[0].cause


def test_a_region_of_interest_limits_the_result(synthetic_files):
    whole = segment(synthetic_files).labels
    part = segment(synthetic_files, roi_lps_mm=(139, 167, 127, 0, 0, 73.5)).labels
    assert not part[:74].any()
    assert dice(part[74:] > 0, whole[74:] > 0) > 0.97
    with pytest.raises(InputError, match="region of interest"):
        segment(synthetic_files, roi_lps_mm=(500, 500, 500, 600, 600, 600))


@pytest.mark.parametrize("pair", [("t1", "t1ce"), ("t2", "flair")])
def test_swapped_sequences_are_refused_unless_forced(real, pair, tmp_path, capsys):
    files = real | dict(zip(pair, [real[name] for name in reversed(pair)], strict=True))
    arguments = [
        "segment",
        *(f"--{name}={path}" for name, path in files.items()),
        f"-o{tmp_path / 'out.nii'}",
    ]
    assert main(arguments) == 2
    assert f"given as {pair[0]} but looks like {pair[1]}" in capsys.readouterr().err
    assert not (tmp_path / "out.nii").exists()
    assert main([*arguments, "--force"]) == 0


def test_one_sequence_under_a_wrong_name_is_refused(real):
    with pytest.raises(InputError, match="looks like t2"):
        segment({"t1ce": real["t2"]})


def test_two_patients_are_refused(real, packed, tmp_path):
    other = packed("brain/BraTS2021_01479")
    with pytest.raises(InputError, match="two different patients"):
        segment(real | saved({name: other[name] for name in ("t2", "flair")}, tmp_path))


def test_a_healthy_head_is_no_mistake(packed, tmp_path):
    result = segment(saved({"t1": packed("heads/ixi_221_HH")["t1"]}, tmp_path), force=True)
    assert not result.labels.any()
    assert any("empty" in note.cause for note in result.cases[0].notes)


def test_a_chest_is_not_taken_for_a_head(shared_data, packed, tmp_path):
    with pytest.raises(InputError, match="looks like a CT"):
        segment({"t1": shared_data / "originals" / "slicer" / "CTChest4.nrrd"})
    with pytest.raises(InputError, match="No brain"):
        segment(saved({"t1": packed("heart_mr_adult/la_007")["image"]}, tmp_path))


@pytest.mark.parametrize("name", ["flair", "t1"])
def test_a_heart_ct_clipped_at_water_is_not_taken_for_a_stripped_brain(shared_data, name):
    with pytest.raises(InputError, match="looks like a CT"):
        segment({name: shared_data / "originals" / "heart_ct" / "ct_train_1004_image.nii.gz"})
