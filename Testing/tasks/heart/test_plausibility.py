"""The check of a heart's result, on a drawn heart."""

import re
from dataclasses import replace

import heart_faults as faults
import numpy as np
import pytest
import torch
from drawn_heart import HOUNSFIELD, VALUES, heart_ct, heart_labels
from hypothesis import given, settings
from hypothesis import strategies as st

from MultiModalSegLib import InputError
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.spec import Card, Postprocessing, Score
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.tasks.heart.anatomy import measured
from MultiModalSegLib.tasks.heart.mistakes import common_mistakes, other_axis_orders, simple_turns
from MultiModalSegLib.tasks.heart.plausibility import check_result

SPEC = find_model("heart").spec
LABELS = heart_labels()
CT = heart_ct(LABELS)


def probabilities_of(labels):
    values = torch.from_numpy(np.arange(8).reshape(-1, 1, 1, 1) == labels.voxels_zyx).float()
    return Probabilities(values, labels.grid, SPEC.task, SPEC.outputs)


def without(*names):
    return Volume(LABELS.voxels_zyx * ~np.isin(LABELS.voxels_zyx, [VALUES[n] for n in names]), LABELS.grid)


def painted(scan):
    """Stands in for a network: in any scan, it paints a usual heart wherever the brightness suits."""

    def blood(volume):
        places = volume.grid.to_lps_mm(np.argwhere((volume.voxels_zyx > 160) & (volume.voxels_zyx < 500)))
        return np.median(places, axis=0), np.cbrt(len(places) * volume.grid.voxel_ml)

    (centre, size), (usual_centre, usual_size) = blood(scan), blood(CT)
    matrix = LABELS.grid.zyx_to_lps.copy()
    matrix[:3, 3] -= usual_centre
    matrix[:3] *= size / usual_size
    matrix[:3, 3] += centre
    labels = labels_on(Volume(LABELS.voxels_zyx, Grid(LABELS.grid.shape_zyx, matrix)), scan.grid)
    wanted = np.array([0, *(HOUNSFIELD[name] for name in VALUES)])[labels]
    return Volume(labels * (np.abs(scan.voxels_zyx - wanted) < 45), scan.grid)


def judged(scan, labels=None, spec=SPEC, region=None, trusted=False):
    """The refusal or None, and the number of second looks that it took."""
    scan, looks = scan.upright(), []

    def predict(exam):
        looks.append(exam)
        return probabilities_of(painted(exam.first.sampled(3)))

    first = probabilities_of((labels.upright() if labels else painted(scan)).cropped(region))
    exam = Exam({"ct": scan}, scan.grid, {"ct": "scan.nii"}, trusted=trusted)
    try:
        check_result(exam, first, spec, first.grid if region else None, predict)
    except InputError as error:
        return error.notes[0], len(looks)
    return None, len(looks)


@pytest.mark.parametrize("scale", [0.45, 1, 1.3])
def test_a_usual_heart_of_any_age_costs_no_second_look(scale):
    assert judged(faults.scaled(CT, scale)) == (None, 0)


@pytest.mark.parametrize(
    ("scan", "code", "words"),
    [
        (faults.mirrored(CT, "x"), "orientation", "left and right.*truly lies on the right"),
        (faults.mirrored(CT, "y"), "orientation", "front and back"),
        (faults.mirrored(CT, "z"), "orientation", "head and feet"),
        (faults.turned(CT, "z", 90), "orientation", "90 degrees"),
        (faults.turned(CT, "y", 180), "orientation", "180 degrees"),
        (faults.scaled(CT, 2), "spacing", "spacing"),
    ],
)
def test_a_mistake_is_named_and_can_be_forced_through(scan, code, words):
    refusal, _ = judged(scan)
    assert (refusal.code, refusal.subject, refusal.option) == (code, "scan.nii", "force")
    assert re.search(words, refusal.text())
    assert judged(scan, trusted=True) == (None, 0)


def test_a_poor_result_on_dark_blood_is_put_down_to_the_contrast():
    assert judged(faults.without_contrast(CT), without("MYO", "RA", "PA"))[0].code == "no-contrast"


def test_an_empty_result_is_no_heart():
    noise = Volume(np.random.default_rng(0).uniform(0, 500, CT.grid.shape_zyx), CT.grid)
    assert judged(noise, without(*VALUES))[0].code == "no-heart"


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("part", [slice(26, 64), slice(0, 38)])
def test_a_heart_that_the_scan_cuts_off_passes(axis, part):
    box = tuple(part if own == axis else slice(0, 64) for own in range(3))
    assert judged(CT.cropped(box), LABELS.cropped(box))[0] is None


def test_a_heart_with_one_ventricle_passes():
    merged = np.where(LABELS.voxels_zyx == VALUES["RV"], VALUES["LV"], LABELS.voxels_zyx)
    labels = Volume(merged, LABELS.grid)
    assert judged(heart_ct(labels), labels)[0] is None


def test_a_region_is_judged_by_the_heart_around_it():
    region = (slice(22, 32), slice(24, 36), slice(26, 38))
    assert judged(CT, region=region) == (None, 1)
    assert judged(faults.mirrored(CT, "y"), region=region)[0].code == "orientation"


@pytest.mark.parametrize("learnt", [("LA",), ("LV", "RV", "MYO"), ("LA", "LV", "RA", "RV", "AA", "PA")])
@pytest.mark.parametrize("scored", [True, False])
def test_a_model_need_not_give_what_it_never_learnt(learnt, scored):
    spec = replace(
        SPEC, card=Card(scores=tuple(Score("Held-out", name, 0.9, 3) for name in learnt if scored))
    )
    assert judged(CT, without(*set(VALUES) - set(learnt)), spec) == (None, 0)
    assert judged(faults.scaled(CT, 2), faults.scaled(without(*set(VALUES) - set(learnt)), 2), spec)[0]


def test_strays_of_a_model_without_clean_up_do_not_count():
    voxels = LABELS.voxels_zyx.copy()
    voxels[:8, :8, :8], voxels[-9:, -9:, -9:] = VALUES["PA"], VALUES["RA"]
    assert judged(CT, Volume(voxels, CT.grid), replace(SPEC, postprocessing=Postprocessing())) == (None, 0)


def test_every_other_order_of_the_axes_is_tried_once():
    mistakes = [*common_mistakes(measured(without(*VALUES), VALUES)), *simple_turns(), *other_axis_orders()]
    matrices = {tuple(mistake.undo_zyx.ravel()) for mistake in mistakes}
    assert len(mistakes) == len(matrices - {tuple(np.eye(3).ravel())}) == 47


@settings(max_examples=8)
@given(st.floats(0.4, 2.5), st.integers(0, 5))
def test_features_depend_on_neither_size_nor_place(scale, shift):
    moved = faults.scaled(Volume(np.roll(LABELS.voxels_zyx, shift, 1), LABELS.grid), scale)
    assert measured(moved, VALUES).features == pytest.approx(measured(LABELS, VALUES).features)
