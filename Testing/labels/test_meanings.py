import json

import numpy as np
import pytest
from geometry import axis_orders, restored
from hypothesis import given
from label_samples import (
    EDEMA,
    ENHANCING,
    GRID,
    NECROSIS,
    dice_of,
    figures,
    heart,
    save,
    save_segmentation,
    tumour,
)

from MultiModalSegLib import InputError, compare, evaluate
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.io.results import write_labels

pytestmark = pytest.mark.platform

BRATS_2021 = (0, 1, 2, 4)
DECATHLON = {"0": "background", "1": "edema", "2": "non-enhancing tumor", "3": "enhancing tumour"}
NESTED = {"background": 0, "whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3}


@pytest.fixture(scope="module")
def prediction(tmp_path_factory):
    return save(tmp_path_factory.mktemp("predicted") / "case.nii.gz", tumour(shift=2))


@pytest.fixture(scope="module")
def expected(prediction, tmp_path_factory):
    result = evaluate(prediction, save(tmp_path_factory.mktemp("plain") / "BraTS-GLI-1-seg.nii.gz", tumour()))
    assert dice_of(result)["WT"] == pytest.approx(15 / 17)
    assert dice_of(result)["TC"] == pytest.approx(9 / 11)
    assert dice_of(result)["NCR"] == pytest.approx(3 / 5)
    return pytest.approx(figures(result.rows), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "values", "described", "convention"),
    [
        ("truth.NII.GZ", BRATS_2021, None, None),
        ("BRATS_001.nii.gz", (0, 2, 1, 3), None, None),
        ("labelsTr/a.nii.gz", (0, 2, 1, 3), DECATHLON, None),
        ("labelsTr/a.nii.gz", (0, 2, 1, 3), NESTED, None),
        ("a.nrrd", (0, 2, 1, 3), None, "Decathlon-Brain"),
        ("VSD.Brain_3more.XX.O.OT.54517.mha", (0, 3, 2, 4), None, None),
    ],
)
def test_every_brain_convention_gives_the_same_scores(
    prediction, expected, tmp_path, name, values, described, convention
):
    if described:
        (tmp_path / "dataset.json").write_text(json.dumps({"labels": described}), encoding="utf-8-sig")
    reference = save(tmp_path / name, tumour(), values)
    assert figures(evaluate(prediction, reference, convention=convention).rows) == expected


@pytest.mark.parametrize(
    ("name", "values", "scored"),
    [
        ("ct_label.nii.gz", (0, 205, 420, 500, 550, 600, 820, 850), "MYO LA LV RA RV AA PA"),
        ("pat1_cropped_seg.nii.gz", (0, 0, 3, 1, 4, 2, 5, 6), "LA LV RA RV PA"),
        ("la_003.nii.gz", (0, 0, 1, 0, 0, 0, 0, 0), "LA"),
    ],
)
def test_heart_conventions_score_only_what_they_label(tmp_path, name, values, scored):
    predicted = save(tmp_path / "a.nii", heart(shift=1))
    whole = figures(evaluate(predicted, save(tmp_path / "b.nii", heart()), convention="heart").rows)
    found = figures(evaluate(predicted, save(tmp_path / name, heart(), values)).rows)
    assert found == pytest.approx({key: value for key, value in whole.items() if key[0] in scored.split()})


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("a.nii", tumour()),
        ("a.nii", tumour().clip(0, 1)),
        ("a.nii", heart()),
        ("BraTS-PED-02063-000-seg.nii.gz", heart().clip(0, 4)),
        ("a.nii", heart().clip(0, 4)),
    ],
)
def test_an_open_convention_is_refused(prediction, tmp_path, name, labels):
    with pytest.raises(InputError, match="convention="):
        evaluate(prediction, save(tmp_path / name, labels), json=tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()


def test_predictions_in_the_reference_convention_are_recognised(tmp_path, expected):
    reference = save(tmp_path / "truth.nii", tumour(), BRATS_2021)
    assert figures(evaluate(save(tmp_path / "a.nii", tumour(2), BRATS_2021), reference).rows) == expected
    atrium = heart() == 2
    result = evaluate(
        save(tmp_path / "b.nii", atrium * np.uint8(1)), save(tmp_path / "la_007.nii", atrium * np.uint8(1))
    )
    assert dice_of(result) == {"LA": 1}


def test_a_prediction_named_for_its_case_stays_in_our_convention(tmp_path, expected):
    reference = save(tmp_path / "labelsTr" / "BRATS_001.nii.gz", tumour(), (0, 2, 1, 3))
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": DECATHLON}))
    result = evaluate(save(tmp_path / "out" / "BRATS_001.nii.gz", tumour(2)), reference)
    assert figures(result.rows) == expected
    assert result.readings["BRATS_001"][1].notes[0].example == "prediction:decathlon-brain"
    theirs = save(tmp_path / "other" / "BRATS_001.nii.gz", tumour(2), (0, 2, 1, 3))
    assert figures(evaluate(theirs, reference, convention="prediction:decathlon-brain").rows) == expected


def test_undivided_tumour_counts_to_the_whole_alone(tmp_path):
    result = evaluate(
        save(tmp_path / "a.nii", tumour(), (0, 5, 5, 5)), save(tmp_path / "b.nii", tumour(), BRATS_2021)
    )
    assert dice_of(result) == {"NCR": None, "ED": None, "ET": None, "WT": 1, "TC": None}


def test_an_absent_structure_is_scored(prediction, tmp_path):
    result = evaluate(prediction, save(tmp_path / "Brats18_1_seg.nii.gz", tumour(), (0, 1, 2, 1)))
    assert dice_of(result)["ET"] == 0
    assert next(row for row in result.summary if row["structure"] == "ET")["false_positive_ml"] > 1


def test_other_values_are_plain_numbers(tmp_path):
    result = evaluate(
        save(tmp_path / "a.nii", tumour(), (0, 10, 20, 40)),
        save(tmp_path / "b.nii", tumour(), (0, 10, 20, 30)),
    )
    assert dice_of(result) == {"10": 1, "20": 1, "30": 0, "40": 0}
    assert (
        dice_of(evaluate(tmp_path / "b.nii", save(tmp_path / "c.nii", tumour()), convention="plain"))["1"]
        == 0
    )


def test_maps_that_share_no_value_need_a_match(tmp_path):
    files = save(tmp_path / "a.nii", tumour()), save(tmp_path / "b.nii", tumour(), (0, 85, 170, 255))
    with pytest.raises(InputError, match="which value stands for which"):
        evaluate(*files)
    match = {f"prediction:{value}": str(85 * value) for value in (1, 2, 3)}
    assert dice_of(evaluate(*files, match=match)) == {"85": 1, "170": 1, "255": 1}


def test_a_brain_result_against_a_heart_reference_names_both_tasks(tmp_path):
    task = builtin_tasks()["brain"]
    write_labels(Volume(tumour(), GRID), tmp_path / "a.nii", task, task.structures, "test")
    mmwhs = np.array([0, 205, 420, 500, 550, 600, 820, 850], np.uint16)[heart()]
    write_volume(Volume(mmwhs, GRID), tmp_path / "b.nii")
    with pytest.raises(InputError, match="brain labels, but is compared with heart labels"):
        evaluate(tmp_path / "a.nii", tmp_path / "b.nii")


def test_labels_of_different_tasks_are_refused(tmp_path):
    task = builtin_tasks()["heart"]
    write_labels(Volume(heart().clip(0, 3), GRID), tmp_path / "a.nii", task, task.structures, "test")
    with pytest.raises(InputError, match="heart labels"):
        evaluate(tmp_path / "a.nii", save(tmp_path / "BraTS2021_1_seg.nii", tumour(), BRATS_2021))


@given(axis_orders)
def test_a_cropped_overlapping_segmentation_in_any_axis_order(prediction, expected, tmp_path_factory, axes):
    matrix = GRID.zyx_to_lps.copy()
    matrix[:3, 3] = GRID.to_lps_mm(np.array([3, 4, 5]))
    part = tumour()[3:16, 4:20, 5:22]
    stored = restored(Volume(part, Grid(part.shape, matrix)), *axes)
    layers = [stored.voxels_zyx > 0, stored.voxels_zyx % 2, stored.voxels_zyx == 3]
    segments = [("Whole Tumor", 0, 1), ("tumour_core", 1, 1), ("=1+1", 2, 1, ENHANCING)]
    path = save_segmentation(tmp_path_factory.mktemp("seg") / "é.seg.nrrd", layers, segments, stored.grid)
    assert figures(evaluate(prediction, path).rows) == expected


def test_term_comes_before_name_and_name_before_value(prediction, expected, tmp_path):
    segments = [("Oedema", 0, 3, NECROSIS), ("ŒDÈME", 0, 1), ("Enhancing tumor (ET)", 0, 2)]
    result = evaluate(
        prediction, save_segmentation(tmp_path / "a.seg.nrrd", [np.array([0, 3, 1, 2])[tumour()]], segments)
    )
    assert figures(result.rows) == expected
    assert [match.by for match in result.readings["a"][0].matches] == ["term", "name", "name"]


def test_own_names_need_a_match_unless_the_values_tell(prediction, expected, tmp_path):
    segments = [("a=b", 0, 1), ("x, y", 0, 2), ("z", 0, 3)]
    path = save_segmentation(tmp_path / "a.seg.nrrd", [tumour()], segments)
    with pytest.raises(InputError, match="match each segment"):
        evaluate(prediction, path)
    match = {"a=b": "ncr", "reference:x, y": "Oedema", "z": "ET"}
    assert figures(evaluate(prediction, path, match=match).rows) == expected
    with pytest.raises(InputError, match="no such segment"):
        evaluate(prediction, path, match={**match, "zz": "ED"})
    path = save_segmentation(path, [np.array(BRATS_2021)[tumour()]], [*segments[:2], ("z", 0, 4)])
    assert figures(evaluate(prediction, path).rows) == expected
    assert set(dice_of(evaluate(prediction, path, match={"z": "none"}, convention="brats2021"))) == {
        "NCR",
        "ED",
    }


def test_a_structure_without_a_segment_is_unlabelled_unless_said_to_be_absent(prediction, tmp_path):
    segments = [("a", 0, 1, NECROSIS), ("b", 0, 2, EDEMA), ("rib", 0, 3, "SCT^113197003")]
    path = save_segmentation(tmp_path / "a.seg.nrrd", [tumour()], segments)
    assert set(dice_of(evaluate(prediction, path))) == {"NCR", "ED"}
    assert dice_of(evaluate(prediction, path, absent=["ET"]))["ET"] == 0
    assert dice_of(evaluate(prediction, path, absent="ET"))["ET"] == 0


def test_a_finer_grid_and_a_lost_header(prediction, tmp_path):
    matrix = GRID.zyx_to_lps @ np.array([[0.5, 0, 0, -0.25], [0, 1, 0, 0], [0, 0, 0.5, -0.25], [0, 0, 0, 1]])
    fine = tumour().repeat(2, 0).repeat(2, 2)
    result = evaluate(prediction, save(tmp_path / "a.nii", fine, BRATS_2021, Grid(fine.shape, matrix)))
    assert dice_of(result)["WT"] == pytest.approx(15 / 17)
    with pytest.raises(InputError, match="lie differently"):
        evaluate(prediction, save(tmp_path / "b.nii", tumour(), BRATS_2021, Grid.upright(GRID.shape_zyx)))


def test_segmentations_saved_by_slicer(shared_data):
    folder = shared_data / "originals" / "slicer"
    scores = dice_of(evaluate(folder / "Segmentation.seg.nrrd", folder / "SegmentationOverlapping.seg.nrrd"))
    assert scores.pop("overlapping sphere") == 0
    assert len(scores) == 7
    assert set(scores.values()) == {1}


def test_a_named_task_settles_what_the_values_leave_open(tmp_path):
    predicted, reference = (save(tmp_path / name, tumour(), (0, 0, 0, 1)) for name in ("a.nii", "b.nii"))
    with pytest.raises(InputError, match="brain, brats2021, brats2015, decathlon-brain, whole-tumour\\."):
        evaluate(predicted, reference, task="brain")
    with pytest.raises(InputError, match="compared with heart labels"):
        evaluate(predicted, save(tmp_path / "Brats18_1_seg.nii", tumour(), BRATS_2021), task="heart")
    whole = save(tmp_path / "c.nii", tumour(), (0, 5, 5, 5))
    assert dice_of(evaluate(whole, whole, task="Brain")) == {"WT": 1}


@pytest.mark.parametrize("values", [(1, 255), (255, 1), (255, 255), (65535, 1)])
@pytest.mark.parametrize("convention", [None, "plain"])
def test_binary_masks_agree_however_they_are_stored(tmp_path, values, convention):
    one, other = (save(tmp_path / f"{n}.nii", tumour().clip(0, 1), (0, v)) for n, v in enumerate(values))
    assert list(dice_of(evaluate(one, other, convention=convention)).values()) == [1]


def test_a_mask_is_taken_only_for_a_lone_structure(prediction, tmp_path):
    mask = save(tmp_path / "mask.nii", tumour().clip(0, 1), (0, 255))
    assert dice_of(evaluate(mask, save(tmp_path / "la_003.nii", tumour().clip(0, 1)))) == {"LA": 1}
    with pytest.raises(InputError, match="binary mask"):
        evaluate(prediction, mask)
    with pytest.raises(InputError, match="cannot be matched"):
        evaluate(mask, save(tmp_path / "a.nii", tumour(), BRATS_2021))
    one, two = (save(tmp_path / f"{value}.nii", tumour().clip(0, 1), (0, value)) for value in (1, 2))
    assert dice_of(evaluate(one, two, convention="plain")) == {"1": 0, "2": 0}


@pytest.mark.parametrize(
    ("name", "convention"),
    [("BraTS-GLI-00001-100.nii", None), ("BraTS-GLI-02063-105-seg.nii.gz", None), ("a.nii", "brats2024")],
)
@pytest.mark.parametrize("enhancing", [3, 1])
def test_the_resection_cavity_of_brats_2024_is_no_tumour(tmp_path, name, convention, enhancing):
    labels = np.array([0, 1, 2, enhancing], np.uint8)[tumour()]
    predicted = save(tmp_path / "predicted.nii", labels)
    labels[17:19, 21:25, 24:28] = 4
    assert set(
        dice_of(evaluate(predicted, save(tmp_path / name, labels), convention=convention)).values()
    ) == {1}


MIXED = {
    "BraTS2021_00001_seg": BRATS_2021,
    "BraTS2021_00002_seg": None,
    "BraTS-GLI-00003-000-seg": None,
    "BraTS-GLI-00004-000-seg": BRATS_2021,
}


@pytest.mark.parametrize(
    ("references", "convention"), [(MIXED, None), ({"a_seg": BRATS_2021, "b_seg": None}, "brain")]
)
def test_a_cohort_that_mixes_brats_2021_and_2023_is_read_case_by_case(tmp_path, references, convention):
    truth, found = tmp_path / "truth", tmp_path / "found"
    for name, values in references.items():
        save(truth / f"{name}.nii.gz", tumour(), values)
        save(found / f"{name[:-4]}.nii.gz", tumour())
    compared = compare(
        None,
        tmp_path / "out",
        reference=truth,
        segmentations={"x": found},
        convention=convention,
        report=False,
    )
    for result in (evaluate(found, truth, convention=convention), compared):
        assert [row["dice"] for row in result.rows] == [1] * 5 * len(references)


def test_an_empty_reference_settles_no_convention_for_the_others(tmp_path):
    for name, values in (("a", (0, 0, 0, 0)), ("b", (0, 2, 1, 3))):
        save(tmp_path / "truth" / f"{name}.nii", tumour(), values)
        save(tmp_path / "found" / f"{name}.nii", tumour())
    failures = evaluate(tmp_path / "found", tmp_path / "truth", task="brain").failures
    assert [failure.case for failure in failures] == ["b"]
