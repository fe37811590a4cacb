"""The papers' losses, intensity scalings, splits and optimiser against their definitions."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage
from small_cases import write_brain

from MultiModalSegLib import train
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.normalisation import (
    fit_scaler,
    landmarks_of,
    standard_landmarks,
    standardised,
)
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.labels.conventions import named_convention
from MultiModalSegLib.models.spec import Normalisation
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.examples import Example, structure_points
from MultiModalSegLib.training.data.splits import split_patients
from MultiModalSegLib.training.losses import REACH_VOXELS, Loss, nearness_to_surface
from MultiModalSegLib.training.optimisers import build_optimisers, learning_rate
from MultiModalSegLib.training.recipe import load_recipe
from MultiModalSegLib.training.sampling.augmentations import build_augmentations
from MultiModalSegLib.training.sampling.batches import Batch, BatchSource
from MultiModalSegLib.training.sampling.patches import Patch

EXACT = np.eye(4, 5, dtype=bool)  # each code is one class of the brain task


def example_of(codes):
    images = np.zeros((4, *codes.shape), np.float32)
    return Example(images, codes, EXACT, structure_points(codes, EXACT), ("t1ce", "t1", "t2", "flair"), 0, ())


def loss_of(term, logits, codes):
    recipe = load_recipe("brain-unet", {"loss.weighted_dice": 0, f"loss.{term}": 1})
    batch = Batch(logits, torch.from_numpy(codes)[None], torch.from_numpy(EXACT), 0)
    return Loss(recipe, [example_of(codes)], CPU)(logits[None], batch).item()


def test_dice_losses_follow_their_equations():
    rng = np.random.default_rng(0)
    codes = rng.choice(4, (6, 7, 8), p=(0.7, 0.05, 0.15, 0.1))
    logits = torch.from_numpy(rng.normal(0, 2, (4, 6, 7, 8)))
    p, t = logits.softmax(0).numpy().reshape(4, -1), np.eye(4)[codes.ravel()].T
    weights = 1 - t.mean(1)  # the thesis' equations 32, 30 and 31
    coefficients = (2 * (t * p).sum(1) + 1e-7) / (t.sum(1) + p.sum(1) + 1e-7)
    expected = (weights * (1 - coefficients)).sum() / weights.sum()
    assert loss_of("weighted_dice", logits, codes) == pytest.approx(expected, abs=1e-5)
    milletari = 2 * (t * p).sum(1) / ((t**2).sum(1) + (p**2).sum(1))
    assert loss_of("squared_dice", logits, codes) == pytest.approx(1 - milletari.mean(), abs=1e-5)


def test_boundary_weights_are_inverse_distances():
    mask = np.zeros((30, 24, 26), bool)
    mask[2:20, 3:22, 4:24] = mask[25, 5, 5] = True
    distance = sum(ndimage.distance_transform_cdt(side, "taxicab") for side in (mask, ~mask))
    nearness = nearness_to_surface(torch.from_numpy(mask))
    np.testing.assert_allclose(nearness, 1 / np.minimum(distance, REACH_VOXELS), rtol=1e-6)


def test_the_boundary_loss_minds_the_surface_more_than_the_depths():
    codes = np.zeros((20, 20, 20), np.int64)
    codes[2:18, 2:18, 2:18] = 2

    def missing(term, z):
        guess = codes.copy()
        guess[z, 8:12, 8:12] = 0
        return loss_of(term, 40 * torch.from_numpy(np.eye(4)[guess]).movedim(-1, 0), codes)

    assert missing("weighted_dice", 2) == pytest.approx(missing("weighted_dice", 10))
    assert missing("boundary_dice", 2) > 4 * missing("boundary_dice", 10) > 0


def test_standardising_undoes_a_bent_intensity_scale():
    tissue = np.random.default_rng(0).gamma(4, 100, (20, 20, 20)).astype(np.float32)
    tissue[:3] = 0
    bent = 0.01 * tissue**1.6
    nyul = Normalisation("nyul", landmarks=standard_landmarks([landmarks_of(tissue[3:])]))

    def scaled(voxels, settings):
        return fit_scaler(voxels, 0, settings)(torch.from_numpy(voxels))

    apart, z_apart = ((scaled(tissue, s) - scaled(bent, s)).abs().median() for s in (nyul, Normalisation()))
    assert apart < z_apart / 5
    result = scaled(bent, nyul).numpy()
    assert not result[:3].any()
    assert (result[3:].mean(), result[3:].std()) == pytest.approx((0, 1), abs=1e-3)


def test_standardising_runs_on_past_the_ends_and_takes_equal_landmarks():
    values = torch.tensor([0.0, 10, 15, 20, 40, 60])
    assert standardised(values, np.array([10, 20, 40]), (0, 50, 100)).tolist() == [-50, 0, 25, 50, 100, 150]
    assert standardised(values, np.array([10, 10, 20]), (0, 20, 50))[:4].tolist() == [-30, 10, 30, 50]


def test_landmarks_come_from_the_training_cases_alone(tmp_path):
    files, _ = write_brain(tmp_path / "data", "trained")
    write_brain(tmp_path / "data", "kept", seed=1, shape_zyx=(24, 24, 24))
    settings = {"width": 1, "patch": 8, "steps": 1}
    model = train(
        tmp_path / "data", tmp_path / "model", recipe="sn31ave1", validation=["kept"], settings=settings
    )
    for name, path in files.items():
        voxels = read_volume(path).voxels_zyx
        own = np.percentile(voxels[voxels != 0], [1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 99])
        landmarks = model.spec.preprocessing.normalisation_of(name).landmarks
        np.testing.assert_allclose(landmarks, 100 * (own - own[0]) / (own[-1] - own[0]), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_renormalising_a_patch_is_close_to_renormalising_its_scan(seed):
    chances = {"noise": 1, "gain_and_shift": 1, "blur": 0}
    settings = {f"augmentations.renormalised.changes.{name}.probability": p for name, p in chances.items()}
    recipe = load_recipe("brain-unet", settings)
    scan = torch.from_numpy(np.random.default_rng(0).uniform(0, 1, (1, 60, 30, 30))).float()
    scan[:, 20:] *= 0.1
    scan = (scan - scan.mean()) / scan.std()
    (augmentation,) = build_augmentations(recipe.augmentations)

    def changed(images):
        patch = Patch(images, torch.zeros(images.shape[1:]), EXACT, ("t1",))
        return augmentation.apply(patch, recipe.task, np.random.default_rng(seed)).images.numpy()

    whole, part = changed(scan), changed(scan[:, 10:30])
    assert (whole.mean(), whole.std()) == pytest.approx((0, 1), abs=0.01)
    assert (whole - scan.numpy()).std() > 0.4
    assert (part.mean(), part.std()) == pytest.approx(
        (whole[:, 10:30].mean(), whole[:, 10:30].std()), abs=0.05
    )


def test_patches_of_background_alone_are_filtered_out():
    codes = np.zeros((32, 32, 32), np.uint8)
    codes[:12, :12, :12] = 1

    def empty_patches(skip):
        settings = {
            "patch": 16,
            "batch": 20,
            "sampling.skip_background": skip,
            "sampling.rotation_probability": 0,
        }
        batch = BatchSource([example_of(codes)], load_recipe("brain-unet", settings), 0, CPU, 0).batch(0)
        return sum(not batch.allowed[patch.long()][..., 1].any() for patch in batch.codes)

    assert empty_patches(True) == 0 < empty_patches(False)


@pytest.mark.parametrize("recipe", ["dv3", "sn31ave1"])
def test_each_modality_is_split_80_10_10(recipe):
    cases = [
        LabelledCase(Case(f"{kind}{number}", {kind: Path()}), named_convention("mmwhs"), Path())
        for kind in ("ct", "mr")
        for number in range(20)
    ]
    (fold,) = split_patients(cases, load_recipe(recipe).split, 0)
    assert [sum(p.startswith("mr") for p in part) for part in (fold.training, fold.tuning, fold.test)] == [
        16,
        2,
        2,
    ]
    assert len({*fold.training, *fold.tuning, *fold.test}) == 40


def test_deepmedic_halves_its_rate_and_penalises_kernels():
    settings = load_recipe("deepmedic").optimiser
    rates = [learning_rate(settings, (epoch + 0.01) / 35) for epoch in range(35)]
    assert [epoch for epoch in range(1, 35) if rates[epoch] == rates[epoch - 1] / 2] == [17, 22, 27, 30, 33]
    torch.manual_seed(0)
    layer = torch.nn.Conv3d(2, 2, 3)
    penalty = 1e-6 * layer.weight.abs().sum() + 1e-4 * layer.weight.square().sum()
    (expected,) = torch.autograd.grad(penalty, layer.weight)
    for parameter in layer.parameters():
        parameter.grad = torch.zeros_like(parameter)
    (optimiser,) = build_optimisers(layer, settings)
    optimiser.step()
    assert isinstance(optimiser, torch.optim.RMSprop)
    torch.testing.assert_close(layer.weight.grad, expected, rtol=1e-5, atol=0)
    assert not layer.bias.grad.any()
