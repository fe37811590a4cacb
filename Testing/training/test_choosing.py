"""What is chosen after training, the parent or the clean-up, and what the card then says."""

import numpy as np
import pytest
import torch
from toy_data import QUICK, distance_from, organs, write_brains, write_case, write_hearts, write_organs

from MultiModalSegLib import segment, train
from MultiModalSegLib.data.segments import Segment
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.inference.postprocessing import clean
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.labels.own_tasks import task_from_labels
from MultiModalSegLib.models.spec import Outputs, Postprocessing
from MultiModalSegLib.workflows.train import check_training


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    return train(
        write_organs(folder / "data", 3), folder / "m", settings=QUICK | {"steps": 80, "split.test_share": 0}
    )


def write_others(folder, values=(7, 300)):
    for seed in range(10, 14):
        for name, volume in zip(("pet", "adc", "seg"), organs(seed, values), strict=True):
            write_volume(volume, folder / f"case{seed}_{name}.nii.gz")
    return folder


def test_fine_tuning_keeps_the_patch_and_scores_on_other_cases_than_it_chooses_on(parent, tmp_path):
    setup = check_training(write_others(tmp_path), start_from=parent.folder, minutes=0.1)
    assert setup.recipe.sampling.patch == (16, 16, 16)
    groups = [
        {item.name for item in own}
        for own in (setup.training_cases, setup.choosing_cases, setup.test_cases(0))
    ]
    assert list(map(len, groups)) == [2, 1, 1] and len(set.union(*groups)) == 4


def test_fine_tuning_that_harms_leaves_the_parent_s_weights(parent, tmp_path):
    harmful = {"steps": 5, "learning_rate": 0.5}
    child = train(write_others(tmp_path / "data"), tmp_path / "m", start_from=parent.folder, settings=harmful)
    assert child.weights_files[0].read_bytes() == parent.weights_files[0].read_bytes()
    assert [score.dice == score.parent_dice > 0.7 for score in child.spec.card.scores] == [True, True]
    card = (child.folder / "README.md").read_text()
    assert "its parent's weights" in card and "Parent's Dice" in card


def test_fine_tuning_that_helps_is_kept_with_the_parent_s_score_beside_it(parent, tmp_path):
    swapped = write_others(tmp_path / "data", (300, 7))
    child = train(
        swapped, tmp_path / "m", start_from=parent.folder, settings={"steps": 80, "learning_rate": 0.01}
    )
    assert [score.dice > 0.7 > 0.1 > score.parent_dice for score in child.spec.card.scores] == [True, True]


def write_balls(folder, count, decoy_labelled=False):
    """A large ball, and a small one that looks the same."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        large, small = distance_from(rng.uniform(9, 11, 3)) < 7, distance_from(rng.uniform(24, 26, 3)) < 4
        scan = 200 + 400 * (large | small) + rng.normal(0, 30, large.shape)
        write_case(
            folder / f"c{seed}", {"pet": scan, "seg": 9 * (large | small if decoy_labelled else large)}
        )
    return folder


def test_clean_up_is_chosen_on_held_out_cases_and_hd95_is_on_the_card(tmp_path):
    data, settings = write_balls(tmp_path / "data", 8), QUICK | {"steps": 25}
    setup = check_training(data, settings=settings)
    (choosing,) = setup.choosing_cases
    assert choosing not in (*setup.training_cases, *setup.test_cases(0))
    model = train(data, tmp_path / "m", settings=settings)
    assert model.spec.postprocessing.largest_piece == ("9",)
    assert model.spec.card.scores[0].hd95_mm < 3
    assert "HD95" in (model.folder / "README.md").read_text()
    both = write_balls(tmp_path / "both", 2, decoy_labelled=True)
    assert check_training(both).recipe.postprocessing.largest_piece == ()
    # Asked for against the labels, it is seen to harm and is dropped.
    forced = {"postprocessing.largest_piece": ["9"], "split.check_clean_up": True, "steps": 60}
    other = train(both, tmp_path / "other", settings=settings | forced)
    assert other.spec.postprocessing.largest_piece == ()
    assert segment(data / "c0", model=other.folder).labels[25, 25, 25] == 9
    cleaned = train(both, tmp_path / "cleaned", settings=settings | forced | {"split.check_clean_up": False})
    assert not segment(data / "c0", model=cleaned.folder).labels[20:, 20:, 20:].any()


def test_a_card_claims_nothing_that_the_data_do_not_show(tmp_path):
    brains = write_brains(tmp_path / "men", ["BraTS-MEN-00001-000"])
    hearts = write_hearts(tmp_path / "mr", ["la_001"], (0, 1, 0, 0, 0, 0, 0))
    brain, heart = (
        (
            train(data, data.with_name(f"{data.name}-model"), settings=QUICK | {"steps": 1}).folder
            / "README.md"
        ).read_text()
        for data in (brains, hearts)
    )
    assert brain.startswith("# Brain tumour")
    assert not any(word in brain.lower() for word in ("glioma", "adult", "meningioma"))
    assert "Labels: Left atrium. Scans: MR." in heart
    assert not any(word in heart for word in ("chambers", "bright-blood", "CT"))


def test_a_sizeable_piece_that_the_clean_up_drops_is_named_with_its_place():
    task = task_from_labels(["ct"], [Segment((1,), "liver")], {})
    found = torch.zeros(40, 40, 40)
    found[:15, :15, :15], found[29:40, 29:40, 29:40], found[20, 20, 20] = 1, 1, 1
    probabilities = Probabilities(torch.stack([1 - found, found]), Grid.upright((40,) * 3), task, Outputs())
    (warning,) = (
        one.warning for one in clean(probabilities, Postprocessing(largest_piece=("liver",)), False)
    )
    assert probabilities.labels().sum() == 15**3
    assert "1.3 ml" in warning.cause and warning.place_lps_mm == pytest.approx((34, 34, 34))
