import numpy as np
import pytest
import torch
from geometry import seeds
from hypothesis import given
from monai import metrics
from scipy import ndimage

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.evaluation.lesions import lesion_scores
from MultiModalSegLib.evaluation.scoring import score_label_maps, score_masks
from MultiModalSegLib.io.images import read_labels
from MultiModalSegLib.labels.conventions import conventions

ONE_MM = np.ones(3)


def by_monai(predicted, reference, spacing):
    pair = [torch.from_numpy(np.ascontiguousarray(mask))[None, None] for mask in (predicted, reference)]
    common = {"include_background": True, "spacing": list(map(float, spacing))}
    scores = {
        "dice": metrics.compute_dice(*pair),
        "hd_mm": metrics.compute_hausdorff_distance(*pair, **common),
        "hd95_mm": metrics.compute_hausdorff_distance(*pair, percentile=95, **common),
        "msd_mm": metrics.compute_average_surface_distance(*pair, symmetric=True, **common),
        "surface_dice": metrics.compute_surface_dice(*pair, [1.0001], **common),
    }
    return {key: score.item() for key, score in scores.items()}


def assert_equals_monai(predicted, reference, spacing):
    ours = score_masks(predicted, reference, Grid.upright(predicted.shape, spacing))
    theirs = by_monai(predicted, reference, spacing)
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-3)


def blobs(rng, shape, share):
    field = ndimage.gaussian_filter(rng.standard_normal(shape), rng.uniform(0.8, 3))
    return field >= np.quantile(field, 1 - share)


@given(seeds)
def test_generated_masks_score_as_in_monai(seed):
    rng = np.random.default_rng(seed)
    shape, spacing = tuple(rng.integers(2, 30, 3)), rng.choice([0.4, 0.7, 1, 1.3, 5], 3)
    predicted, reference = (blobs(rng, shape, rng.choice([0.005, 0.1, 0.6])) for _ in range(2))
    predicted[0, 0, -1] = reference[-1, 0, 0] = True  # on the border
    assert_equals_monai(predicted, reference, spacing)


@pytest.mark.parametrize(
    ("file", "values"),
    [
        ("brain/BraTS2021_00495/BraTS2021_00495_seg", [(1, 2, 4), (4,)]),
        ("heart_ct/ct_train_1004_label", [(420,)]),
    ],
)
def test_real_masks_score_as_in_monai(shared_data, file, values):
    labels = read_labels(shared_data / "originals" / f"{file}.nii.gz")[0]
    for marked in values:
        reference = np.isin(labels.voxels_zyx, marked)
        reference = reference[bounding_box(reference, margin=6)]
        predicted = np.roll(ndimage.binary_erosion(reference), (1, -2, 4), (0, 1, 2))
        predicted[:3, :3, :3] = True
        assert_equals_monai(predicted, reference, labels.grid.spacing_zyx_mm)


def test_hd95_sees_a_distant_piece_that_pooling_would_hide():
    reference = np.zeros((12, 12, 90), bool)
    reference[1:11, 1:11, 1:11] = True
    predicted = reference.copy()
    predicted[3:6, 3:7, 80:83] = True  # 7% of the predicted surface, but under 5% of both
    scores = score_masks(predicted, reference, Grid.upright(reference.shape))
    assert scores["hd95_mm"] >= 70
    assert scores["worst_lps_mm"][0] == 82


def test_empty_masks():
    nothing, grid = np.zeros((6, 6, 6), bool), Grid.upright((6, 6, 6), (2, 2, 2))
    something = nothing.copy()
    something[1, 2, 3] = True
    keys = ("dice", "hd_mm", "hd95_mm", "surface_dice", "sensitivity", "precision", "worst_lps_mm")
    for masks, expected in (
        ((nothing, nothing), (1, 0, 0, 1, None, None, None)),
        ((something, nothing), (0, None, None, 0, None, 0, [6, 4, 2])),
        ((nothing, something), (0, None, None, 0, 0, None, [6, 4, 2])),
    ):
        scores = score_masks(*masks, grid)
        assert tuple(scores[key] for key in keys) == expected
    assert score_masks(nothing, something, grid)["difference_ml"] == pytest.approx(-0.008)


def test_lesions_found_missed_false_and_too_small():
    reference = np.zeros((12, 12, 90), bool)
    reference[1:6, 1:6, 1:6] = reference[1:6, 1:6, 20:25] = True
    reference[1:3, 1:3, 40:42] = True  # too small to count, so finding it is not false either
    predicted = reference.copy()
    predicted[:, :, 20:25] = False
    predicted[5, 5, 70] = True
    assert lesion_scores(predicted, reference, ONE_MM) == pytest.approx(
        {
            "lesion_dice": 1 / 3,
            "lesion_hd95_mm": 2 * 374 / 3,
            "lesion_recall": 0.5,
            "lesions": 2,
            "lesions_missed": 1,
            "lesions_false": 1,
        }
    )


@given(seeds)
def test_lesion_dice_equals_the_definition_written_out(seed):
    rng = np.random.default_rng(seed)
    predicted, reference = (blobs(rng, (20, 30, 40), 0.02) for _ in range(2))
    touching, growth = np.ones((3, 3, 3)), ndimage.generate_binary_structure(3, 2)
    surroundings, count = ndimage.label(ndimage.binary_dilation(reference, growth, 3), touching)
    pieces, piece_count = ndimage.label(predicted, touching)
    dices, claimed = [], set()
    for number in range(1, count + 1):
        lesion = reference & (surroundings == number)
        near = set(pieces[ndimage.binary_dilation(lesion, growth, 3)]) - {0}
        answer, claimed = np.isin(pieces, list(near)), claimed | near
        if lesion.sum() > 50:
            dices.append(2 * (answer & lesion).sum() / (answer.sum() + lesion.sum()))
    expected = sum(dices) / (len(dices) + piece_count - len(claimed))
    assert lesion_scores(predicted, reference, ONE_MM)["lesion_dice"] == pytest.approx(expected)


def test_label_maps_are_scored_on_what_their_convention_labels():
    labels = np.arange(9, dtype=np.uint8).repeat(16).reshape(9, 4, 4)
    ours = np.array([0, 3, 5, 2, 4, 6, 7, 0, 1], np.uint8)[labels]
    volumes = (Volume(voxels, Grid.upright(labels.shape)) for voxels in (ours, labels))
    rows = score_label_maps(*volumes, builtin_tasks()["heart"], conventions()["hvsmr"])
    assert {row["structure"]: row["dice"] for row in rows} == dict.fromkeys(["LA", "LV", "RA", "RV", "PA"], 1)
