"""Sequences and contrast agent, told from the pixels."""

import numpy as np
import pytest
from exam_changes import saved

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.spatial.resampling import coarsened
from MultiModalSegLib.tasks.brain.recognition import contrast_score, identify_scan


@pytest.fixture(scope="module")
def exam(packed):
    return packed("brain/BraTS2021_00495")


def test_a_plain_t1_given_as_t1ce_is_refused(exam, tmp_path):
    with pytest.raises(InputError, match="no contrast agent") as refusal:
        segment(saved({"t1ce": exam["t1"], "flair": exam["flair"]}, tmp_path))
    assert refusal.value.notes[0].option == "force"


def test_vessels_show_the_agent_where_no_tumour_enhances(packed):
    exam = packed("brain/BraTS2021_01483")
    assert not (exam["seg"].voxels_zyx == 4).any()
    assert contrast_score(exam["t1"].upright()) < 0 < contrast_score(exam["t1ce"].upright())


def test_gain_does_not_change_the_score(exam):
    scan = exam["t1"].upright()
    assert contrast_score(Volume(scan.voxels_zyx * np.float32(7.5), scan.grid)) == pytest.approx(
        contrast_score(scan), abs=0.1
    )


@pytest.fixture(scope="module")
def typical(packed):
    return {name: scan.upright() for name, scan in packed("brain/BraTS2021_00002").items()}


@pytest.mark.parametrize("name", ["t1", "t1ce", "flair"])
def test_a_typical_sequence_is_identified_unless_the_exam_has_it(typical, name):
    assert identify_scan(typical[name], {}) == name
    assert identify_scan(typical[name], {name: typical[name]}) is None


def test_what_is_none_of_the_sequences_is_not_identified(typical, packed):
    grid, brain = typical["t1"].grid, typical["t1"].voxels_zyx > 0
    before, after = (
        typical[name].voxels_zyx / np.median(typical[name].voxels_zyx[brain]) for name in ("t1", "t1ce")
    )
    noise = np.random.default_rng(0).uniform(1, 900, grid.shape_zyx)
    for voxels in (noise, after - before + 1e-5):
        assert identify_scan(Volume(voxels * brain, grid), {}) is None
    assert identify_scan(coarsened(typical["flair"], 2), {}) is None
    assert identify_scan(packed("heart_mr_adult/la_007")["image"].upright(), {}) is None
