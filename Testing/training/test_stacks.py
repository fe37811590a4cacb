"""Stacks of thick slices are never mixed across, whichever way they lie."""

from dataclasses import replace
from itertools import permutations

import cine_data_sets as sets
import numpy as np
import pytest
import torch

from MultiModalSegLib import segment, train
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.formats import not_sought
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.labels.conventions import named_convention
from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.slices import SliceUNet
from MultiModalSegLib.training.data.examples import Example
from MultiModalSegLib.training.data.preparation import prepare_example
from MultiModalSegLib.training.recipe import load_recipe
from MultiModalSegLib.training.runs.status import read_curves
from MultiModalSegLib.training.sampling.patches import cut_patch

RECIPE = load_recipe("heart-cine")


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_thick_axis_comes_first_and_keeps_its_slices(order):
    slices = np.arange(7).reshape(-1, 1, 1) * np.ones((7, 72, 80))
    scan, labels = (one.transpose(order) for one in (slices, sets.stack_labels(values=sets.ACDC).voxels_zyx))
    grid = Grid.upright(scan.shape, np.take(sets.SPACING_ZYX_MM, order))
    exam = Exam({"mr": Volume(scan, grid)}, grid, {"mr": "scan"})
    example = prepare_example(exam, labels, named_convention("acdc"), RECIPE)
    assert example.codes.shape[0] == 7
    assert sorted(example.codes.shape[1:]) == [115, 128]
    assert np.allclose(example.images[0], np.linspace(0, 1, 7).reshape(-1, 1, 1), atol=1e-5)
    areas_mm2 = (example.codes == 3).sum((1, 2)) * 1.25**2
    assert np.allclose(areas_mm2, (sets.stack_labels().voxels_zyx == 3).sum((1, 2)) * 4, rtol=0.05)


def test_a_patch_is_turned_scaled_and_bent_within_its_slices():
    codes = np.arange(1, 7, dtype=np.uint8).reshape(-1, 1, 1) * np.ones((6, 400, 400), np.uint8)
    middle = {1: np.array([[3, 200, 200]])}
    example = Example(codes[None].astype(np.float32), codes, np.ones((7, 9), bool), middle, ("mr",), 1)
    sampling, firsts = replace(RECIPE.sampling, on_structure=1), set()
    for seed in range(20):
        rng = np.random.default_rng(seed)
        patch = cut_patch(example, sampling, 0, np.ones(3), rng, torch.device("cpu"), stack=True)
        firsts.add(first := int(patch.codes[0, 0, 0]))
        assert (patch.codes == torch.arange(first, first + 3).view(-1, 1, 1)).all()
        assert torch.allclose(patch.images[0], patch.codes.float(), atol=1e-4)
    assert firsts == {1, 2, 3, 4}


def test_the_network_sees_a_slices_neighbours_but_not_their_order():
    torch.manual_seed(0)
    network, stacks = SliceUNet(Ports(1, 4), width=4).eval(), torch.randn(2, 1, 5, 21, 40)
    logits = network(stacks)
    assert logits.shape == (2, 4, 5, 21, 40)
    assert torch.allclose(network(stacks.flip(2)).flip(2), logits, atol=1e-5)
    stacks[0, :, 0] *= 50
    changed = (network(stacks) != logits).any(dim=(1, 3, 4))
    assert changed.tolist() == [[True, True, False, False, False], [False] * 5]


def test_a_model_from_stacks_gives_only_what_they_label_and_can_be_fine_tuned(tmp_path):
    data = sets.write_acdc(tmp_path / "ACDC", patients=(1, 2, 3))
    settings = {"steps": 2, "patch": [3, 32, 32]}
    first = train(data, tmp_path / "first", settings=settings | {"width": 4}, device="cpu")
    # The four structures that no case labels must not count as perfect scores.
    assert read_curves(tmp_path / "first.run")["validation_dice"][-1].value < 4 / 7
    second = train(data, tmp_path / "second", start_from=first.folder, settings=settings, device="cpu")
    assert second.spec.preprocessing == RECIPE.preprocessing
    scan = next(data.rglob("*_frame01.nii.gz"))
    result = segment(scan, tmp_path / "out.nii.gz", model=second.folder, force=True)
    assert [volume.structure for volume in result.cases[0].volumes] == ["MYO", "LV", "RV"]
    assert not_sought(read_header(tmp_path / "out.nii.gz").fields) == {"LA", "RA", "AA", "PA"}
