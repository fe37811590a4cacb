import json

import numpy as np
import torch
from geometry import seeds
from hypothesis import given
from torch.nn import functional

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.pieces import Piece
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.inference.postprocessing import clean
from MultiModalSegLib.inference.probabilities import Probabilities, mean
from MultiModalSegLib.models.spec import Outputs, Postprocessing
from MultiModalSegLib.schema import parse, to_json
from MultiModalSegLib.spatial.tensors import resample

BRAIN, HEART = builtin_tasks()["brain"], builtin_tasks()["heart"]
REGIONS = Outputs("sigmoid", ("WT", "TC", "ET"))


def certain(labels, task=BRAIN, step=1):
    values = functional.one_hot(torch.from_numpy(labels).long(), len(task.structures) + 1).movedim(-1, 0)
    return Probabilities(
        values.float(), Grid.upright(tuple(np.multiply(labels.shape, step))).rescaled(step), task, Outputs()
    )


@given(seeds)
def test_classes_and_regions_decode_to_the_same_labels(seed):
    labels = np.random.default_rng(seed).integers(0, 4, (3, 4, 5))
    assert np.array_equal(certain(labels).labels(), labels)
    assert np.array_equal(certain(labels).as_outputs(REGIONS).labels(), labels)
    assert np.array_equal(certain(labels).labels(BRAIN.undivided), (labels > 0) * 5)


def test_an_ensemble_averages_across_spacings_and_kinds_of_output():
    fine, coarse = np.full((4, 4, 4), 3), np.full((2, 2, 2), 2)
    average = mean([certain(coarse, step=2), certain(fine).as_outputs(REGIONS), certain(fine)])
    assert average.values.shape == (3, 4, 4, 4)
    assert torch.allclose(average.values[:, 0, 0, 0], torch.tensor([1, 2 / 3, 2 / 3]))


def test_a_coarse_crop_returns_to_its_place():
    coarse = np.zeros((6, 6, 6), int)
    coarse[2:4] = 2
    probabilities = Probabilities(
        certain(coarse).values,
        Grid.upright((20, 20, 20)).cropped((slice(3, 15),) * 3).rescaled(2),
        BRAIN,
        Outputs(),
    )
    expected = np.zeros((20, 20, 20))
    expected[7:11, 3:15, 3:15] = 2
    assert np.array_equal(probabilities.labels_on_scan(Grid.upright((20, 20, 20)), None).voxels_zyx, expected)


@given(seeds)
def test_labels_made_block_by_block_equal_those_made_at_once(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(20, 100, 3).tolist())
    whole = Grid.upright(shape)
    knots = whole.rescaled(np.divide(shape, 4))
    coarse = whole.rescaled(rng.uniform(0.7, 3, 3))
    outputs = (Outputs(), REGIONS)[seed % 2]
    logits = torch.from_numpy(rng.normal(0, 3, (len(outputs.names(BRAIN)), 4, 4, 4))).float()
    probabilities = Probabilities.from_logits(resample(logits, knots, coarse), coarse, BRAIN, outputs)
    at_once = Probabilities(resample(probabilities.values, coarse, whole), whole, BRAIN, outputs).labels()
    assert np.mean(probabilities.labels_on_scan(whole, None).voxels_zyx != at_once) < 1e-4


def test_small_confident_foci_stay_and_specks_go_unsaid():
    values = torch.zeros(3, 30, 10, 10)
    values[0, 0:4, :4, :4] = 0.99
    values[0, 10:13, :3, :3] = 0.99
    values[0, 20:25, :5, :5] = 0.6
    probabilities = Probabilities(values, Grid.upright((30, 10, 10)), BRAIN, REGIONS)
    assert clean(probabilities, Postprocessing(smallest_ml=0.05, least_confidence=0.9), False) == []
    assert np.count_nonzero(probabilities.labels()) == 64


def test_a_speck_of_enhancement_joins_the_core_and_a_focus_stays():
    values = torch.zeros(3, 12, 6, 6)
    values[:2], values[2, :2, :2, :2], values[2, 6:10, :4, :4] = 0.9, 0.99, 0.6
    probabilities = Probabilities(values, Grid.upright((12, 6, 6)), BRAIN, REGIONS)
    assert clean(probabilities, Postprocessing(specks_ml={"ET": 0.05}), False) == []
    assert np.bincount(probabilities.labels().ravel()).tolist() == [0, 12 * 36 - 64, 0, 64]


def test_an_empty_result_has_nothing_to_report():
    probabilities = Probabilities(torch.zeros(3, 4, 4, 4), Grid.upright((4, 4, 4)), BRAIN, REGIONS)
    settings = Postprocessing(smallest_ml=0.05, least_confidence=0.9, specks_ml={"ET": 0.05})
    assert clean(probabilities, settings, False) == []


def test_the_heart_is_kept_over_a_larger_lump_of_one_structure():
    heart = np.zeros((40, 6, 6), int)
    heart[:14] = np.arange(1, 8).repeat(2)[:, None, None]
    labels = heart.copy()
    labels[18:] = 4
    probabilities = certain(labels, HEART)
    probabilities.values[:, 2, 2, 2] = torch.tensor([0, 0, 0.4, 0, 0, 0, 0, 0.6])  # an island of PA in the LA
    clean(probabilities, Postprocessing(one_piece_each=True), False)
    assert np.array_equal(probabilities.labels(), heart)


def test_a_sizeable_finding_that_is_left_out_is_given_with_its_place():
    values = torch.zeros(3, 30, 20, 20)
    values[0, 20:29, 2:11, 6:15] = 0.6
    probabilities = Probabilities(values, Grid.upright((30, 20, 20)), BRAIN, REGIONS)
    (removal,) = clean(probabilities, Postprocessing(least_confidence=0.9), False)
    note = removal.warning
    assert "0.7 ml" in note.cause and note.place_lps_mm == (10, 6, 24) and note.level == "warning"
    assert not probabilities.labels().any()


@given(seeds)
def test_the_findings_that_are_left_out_and_the_result_make_up_the_uncleaned_labels(seed):
    random = np.random.default_rng(seed)
    values = torch.zeros(3, 24, 12, 12)
    for start, strength in ((1, 0.6), (8, 0.99), (15, 0.7)):  # one slice apart
        values[0, start : start + 6, 2:10, 2:10] = strength
        values[1:, start + 1 : start + 4, 4:8, 4:8] = torch.from_numpy(
            random.uniform(0, strength, (2, 3, 4, 4))
        )
    probabilities = Probabilities(values, Grid.upright((24, 12, 12), (2, 2, 2)), BRAIN, REGIONS)
    uncleaned = probabilities.labels()
    removals = clean(probabilities, Postprocessing(least_confidence=0.9), False)
    labels = probabilities.labels()
    assert len(removals) == 2
    for removal in removals:
        piece = Piece.of(removal.probabilities.labels_on_scan(probabilities.grid, None))
        part = parse(Piece, json.loads(to_json(piece)), "the piece").labels()
        corner = np.rint(part.grid.zyx_to_lps[2::-1, 3] / 2).astype(int)
        labels[tuple(map(slice, corner, corner + part.grid.shape_zyx))] += part.voxels_zyx.astype(np.uint8)
    assert np.array_equal(labels, uncleaned)


@given(seeds)
def test_a_structure_that_is_not_given_becomes_background_and_the_rest_stay(seed):
    labels = np.random.default_rng(seed).integers(0, 4, (3, 4, 5))
    for probabilities in (certain(labels), certain(labels).as_outputs(REGIONS)):
        assert np.array_equal(probabilities.without(["ED"]).labels(), np.where(labels == 2, 0, labels))
