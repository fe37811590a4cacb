"""Results give only what the scans show, and say what is cut off."""

import numpy as np
import pytest
from geometry import axis_orders, restored
from hypothesis import given

from MultiModalSegLib import InputError, evaluate, segment
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.limits import cut_off_warnings
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.measures.volumes import structure_volumes
from MultiModalSegLib.tasks.brain.phantom import synthetic_head

BRAIN, HEART = builtin_task("brain"), builtin_task("heart")


def ball(name, depth_mm):
    """Of radius 20 mm, with its centre so far inside the scan's lowest edge."""
    grid = Grid.upright((30, 60, 60), (2, 1, 1))
    points = grid.to_lps_mm(np.moveaxis(np.indices(grid.shape_zyx), 0, -1))
    inside = np.linalg.norm(points - (30, 30, depth_mm - 1), axis=-1) < 20
    return Volume(inside * np.uint8(HEART.values(name)[0]), grid)


def warnings_on(labels, region=None):
    return list(cut_off_warnings(labels, HEART, HEART.structures, region))


@given(axis_orders)
def test_a_cut_structure_is_named_with_its_place_and_a_touching_one_is_not(order):
    (warning,) = warnings_on(restored(ball("LV", 10), *order))
    assert (warning.subject, warning.level) == ("LV", "warning")
    assert np.allclose(warning.place_lps_mm, (30, 30, 0), atol=0.5)
    assert not warnings_on(restored(ball("LV", 20), *order))


def test_the_great_vessels_run_off_without_a_warning():
    assert not warnings_on(ball("AA", 10)) and not warnings_on(ball("PA", 10))


def test_a_region_of_interest_cuts_too():
    labels = ball("LA", 30)
    assert not warnings_on(labels)
    assert warnings_on(labels, (slice(0, 30), slice(0, 35), slice(0, 60)))[0].subject == "LA"


def test_a_region_is_at_least_as_large_if_a_part_is():
    volumes = structure_volumes(synthetic_head()[1], BRAIN, BRAIN.structures, {"ED"})
    assert [volume.structure for volume in volumes if volume.at_least] == ["ED", "WT"]


def test_a_tumour_that_the_scan_cuts_reads_at_least(tmp_path):
    flair = synthetic_head()[0]["flair"]
    write_volume(flair.cropped((slice(0, 80), *flair.grid.whole[1:])), tmp_path / "flair.nii")
    (case,) = segment({"flair": tmp_path / "flair.nii"}).cases
    assert [volume.at_least for volume in case.volumes] == [True, True]
    assert [note.code for note in case.notes if note.level == "warning"] == ["cut-off"]


@pytest.mark.parametrize("ending", [".nii.gz", ".seg.nrrd"])
def test_t1ce_without_t2_or_flair_gives_the_core_alone(synthetic_files, ending, tmp_path):
    result = segment({"t1ce": synthetic_files["t1ce"]}, tmp_path / f"core{ending}")
    assert np.unique(result.labels).tolist() == [0, 1, 3]
    assert [volume.structure for volume in result.cases[0].volumes] == ["NCR", "ET", "TC"]
    assert [note.code for note in result.cases[0].notes if note.level == "warning"] == ["not-shown"]
    write_volume(synthetic_head()[1], tmp_path / "truth.nii")
    rows = evaluate(result.cases[0].output, tmp_path / "truth.nii", convention="brain").rows
    dice = {row["structure"]: row["dice"] for row in rows}
    assert dice["ED"] is None and dice["WT"] is None and dice["TC"] > 0.9


def test_t1_alone_is_refused_and_force_gives_everything(synthetic_files):
    with pytest.raises(InputError, match="alone shows too little"):
        segment({"t1": synthetic_files["t1"]})
    assert 5 in segment({"t1": synthetic_files["t1"]}, force=True).labels
    assert 2 in segment({"t1ce": synthetic_files["t1ce"]}, force=True).labels
