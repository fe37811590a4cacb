"""Every paper's recipe, made small by its overrides, through training, saving and segmenting."""

import re

import pytest
import torch
from small_cases import write_brain, write_heart

from MultiModalSegLib import segment, train
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.training.data.cases import DatasetOptions, labelled_cases
from MultiModalSegLib.training.data.preparation import cached_examples
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.loop import Fold, Trainer
from MultiModalSegLib.training.recipe import load_recipe

STILL = {
    "patch": 16,
    "batch": 1,
    "spacing": 1,
    "sampling.rotation_probability": 0,
    "sampling.flip_axes": [],
    "optimiser.schedule": "linear",
}
SCALENET = {"width": 4, "steps": 50, "learning_rate": 0.02}
HEART = {
    "width": 8,
    "network.arguments.kernels": [3, 3, 3],
    "steps": 320,
    "sampling.on_structure": 1,
    "sampling.jitter": 0.5,
    "learning_rate": 0.004,
    "optimiser.clip_norm": 1,
    "loss.cross_entropy": 1,  # in so short a run, Dice alone can leave one of eight classes unlearnt
    **{f"augmentations.{name}.probability": 0 for name in ("noise", "gain_and_shift", "blur")},
}
SMALL = {
    **dict.fromkeys(["highres3dnet", "sn31ave1", "sn31ave2", "sn31ave3", "sn31max2"], SCALENET),
    **dict.fromkeys(["sn33ave2", "hemis-like", "classic-cnn"], SCALENET),
    **dict.fromkeys(["single-stream", "dv1", "dv2", "dv3", "dv4"], HEART),
    "brain-unet": {"width": 4, "network.arguments.kernels": [5, 3], "steps": 200, "learning_rate": 0.003},
    "deepmedic": {
        "width": 4,
        "patch": 12,
        "steps": 60,
        "learning_rate": 0.005,
        "network.arguments.scales": [1, 3],
    },
}


@pytest.mark.parametrize("recipe", SMALL)
def test_overfits_saves_reloads_and_segments(tmp_path, recipe):
    data = tmp_path / "data"
    if SMALL[recipe] is HEART:
        cases = [write_heart(data, modality) for modality in ("ct", "mr")[: 1 + recipe.startswith("dv")]]
    else:
        cases = [write_brain(data)]
    train(data, tmp_path / "model", recipe=recipe, folds=1, settings=STILL | SMALL[recipe], device="cpu")
    for files, truth in cases:
        labels = segment(files, model=tmp_path / "model", device="cpu").labels
        scores = [dice(labels == value, truth == value) for value in range(1, truth.max() + 1)]
        assert min(scores) > 0.8


@pytest.fixture(scope="module")
def heart_examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hearts")
    for modality in ("ct", "mr"):
        write_heart(folder / "data", modality)
    recipe = load_recipe("dv1")
    cases = labelled_cases(folder / "data", recipe.task, DatasetOptions(), Problems(), SILENT)
    return cached_examples(cases, recipe, folder / "cache", SILENT)


DOWN, UP = {f"encoders.{level}" for level in range(4)}, {f"decoders.{level}" for level in range(4)}


@pytest.mark.parametrize(
    ("recipe", "separate"),
    [
        ("single-stream", set()),
        ("dv1", DOWN),
        ("dv2", {"encoders.0"}),
        ("dv3", UP | {"bottom"}),
        ("dv4", DOWN | UP),
    ],
)
def test_a_step_changes_exactly_the_shared_layers_and_its_own(tmp_path, heart_examples, recipe, separate):
    small = load_recipe(recipe, {"width": 1, "patch": 16, "batch": 1})
    trainer = Trainer(small, Fold(0, heart_examples, [], tmp_path, None), CPU)
    weights = dict(trainer.network.named_parameters())
    places = {name: re.match(r"(bottom|\w+\.\d)\.(\d)", name).groups() for name in weights}
    assert {stage for stage, copy in places.values() if copy == "1"} == separate
    for stream in ("0", "1", "0"):  # by the third step, momentum could move the resting stream's layers
        before = {name: value.clone() for name, value in weights.items()}
        trainer.step()
        changed = {name for name, value in weights.items() if not torch.equal(value, before[name])}
        assert changed == {
            name for name, (stage, copy) in places.items() if stage not in separate or copy == stream
        }


def test_the_best_check_is_kept_and_patience_ends_the_run(tmp_path, heart_examples, monkeypatch):
    scores, weights = iter([0.2, 0.6, 0.5, 0.4, 0.9]), []

    def scripted(network, *_):
        weights.append({name: value.clone() for name, value in network.state_dict().items()})
        return next(scores)

    monkeypatch.setattr("MultiModalSegLib.training.loop.mean_dice", scripted)
    settings = {"width": 1, "patch": 16, "batch": 1, "steps": 8, "split.checks": 8, "split.patience": 2}
    trainer = Trainer(
        load_recipe("dv2", settings), Fold(0, heart_examples, heart_examples, tmp_path, None), CPU
    )
    torch.testing.assert_close(trainer.run(SILENT), weights[1], rtol=0, atol=0)
    assert trainer.state.step == 4
