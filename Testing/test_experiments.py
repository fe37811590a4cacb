"""The experiments' script, without training: its plans, its sharing of jobs and its tables."""

import pytest
from filelock import FileLock
from toy_data import write_brains, write_hearts

from experiments import run, training
from experiments.plans import EXPERIMENTS, plan_experiment
from experiments.tables.page import write_page
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.training.recipe import load_recipe

HEART = ("LV", "RV", "LA", "RA", "MYO", "AA", "PA")
BRAIN = ("ED", "ET", "NCR", "WT", "TC")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_brains(folder / "brain", ["BraTS2021_00001", "BraTS2021_00495", "BraTS2021_01479"])
    write_hearts(folder / "heart_ct", ["ct_train_1001", "ct_train_1004"], [205, 420, 500, 550, 600, 820, 850])
    write_hearts(folder / "heart_mr_adult", ["la_003", "la_007"], [0, 1, 0, 0, 0, 0, 0])
    return folder


def page_of(name, data, out, dice_of, structures):
    """`dice_of` takes a contender and a case's place among the test cases."""
    experiment = plan_experiment(name, data, out, "small", {}, None)
    members = [f"brain-unet/fold{n}" for n in range(5)] * (name == "brain-unet")
    compared = {
        one.folder.name: {
            "rows": [
                {"model": model, "case": case, "structure": structure, "dice": dice_of(model, place)}
                for model in [n.name for n in experiment.networks if one in n.data_sets] + members
                for place, case in enumerate(one.test_names)
                for structure in structures[one.folder.name]
            ],
        }
        for one in experiment.data_sets
    }
    dead = [{"case": "scan (ct)", "layers": [{"dead": 1, "channels": 8}, {"dead": 2, "channels": 16}]}]
    inspected = {
        n.name: {"parameters": 210_000, "dead": dead, "training_seconds": 900} for n in experiment.networks
    }
    write_json(experiment.results_file, {"data_sets": compared, "networks": inspected})
    return write_page(experiment).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_full_keeps_the_recipes_and_small_gives_all_the_same_steps(name, data, tmp_path):
    def networks(scale, **overrides):
        return plan_experiment(name, data, tmp_path, scale, overrides, None).networks

    assert not any(network.settings for network in networks("full"))
    assert len({load_recipe(n.recipe, n.settings).optimiser.steps for n in networks("small")}) == 1
    assert {load_recipe(n.recipe, n.settings).sampling.batch for n in networks("small", batch=9)} == {9}


def test_heart_tables_cover_only_what_is_labelled(data, tmp_path):
    labelled = {"heart_ct": HEART, "heart_mr_adult": ["LA"]}
    page = page_of("heart", data, tmp_path, lambda model, _: 0.8 if "dv" in model else 0.7, labelled)
    assert "| 0.800 / 0.929 | 0.800 / 0.818 | 0.800 / 0.881 |" in page
    assert "| SSMR | 0.700 / 0.738 |\n" in page and "only partly labelled" in page
    assert "| `heart_mr_adult` | - | - | +0.10 / +0.070 | - | - | - | - | - |" in page
    assert "| SSCT | 3 of 24 | - |" in page


def test_brain_tables(data, tmp_path):
    page = page_of("brain-unet", data, tmp_path, lambda _, place: (0.6, 0.8)[place], {"brain": BRAIN})
    assert "| Fold 4 | 0.700 (0.141) / 0.692 (0.154) |" in page
    assert "| nnU-Net | - / 0.798 (0.096) |" in page

    def dice_of(model, place):
        return (0.6, 0.8)[place] - (0.021 if model == "hemis-like" else 0)

    page = page_of("scalenets", data, tmp_path, dice_of, {"brain": BRAIN})
    assert "| Classic CNN | 0.21 / 1.15 | 70 (14) / 81 (18) | 70 (14) / 64 (28) | 70 (14) / 65 (28) |" in page
    assert "| HeMIS-like | +2.1, p = 0.5 (1) | +2.1, p = 0.5 (1) / p ≤ 0.03 | +2.1, p = 0.5 (1) |" in page


def test_processes_share_the_networks_and_finished_work_is_kept(data, tmp_path, monkeypatch, capsys):
    trained, concluded = [], []

    def train(_, model, validation, **options):
        assert validation == ["BraTS2021_00495", "BraTS2021_01479"]
        trained.append(model.name)
        model.mkdir()

    monkeypatch.setattr(training, "train", train)
    monkeypatch.setattr(run, "_conclude", lambda *_: concluded.append(True))
    command = [str(data), str(tmp_path), "--only", "brain-unet"]
    with FileLock(tmp_path / "brain-unet" / ".locks" / "brain-unet"):
        assert run.main(command) == 0
    assert (trained, concluded) == (["deepmedic"], [])
    assert run.main(command) == 0
    assert (trained, concluded) == (["deepmedic", "brain-unet"], [True])
    assert run.main([*command, "--set", "steps=3"]) == 2
    assert "other settings" in capsys.readouterr().err
