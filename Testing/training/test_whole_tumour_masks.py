"""Masks of the whole tumour, alone and beside labels of its parts."""

import numpy as np
import pytest
from small_cases import write_brain

from MultiModalSegLib import evaluate
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.io.images import read_volume, write_volume
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.training.data.cases import DatasetOptions, labelled_cases
from MultiModalSegLib.training.data.preparation import cached_examples
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.recipe import load_recipe
from MultiModalSegLib.training.sampling.batches import BatchSource


def write_masked(folder, name):
    files, labels = write_brain(folder, name, seed=1)
    files["t2"].unlink()
    path = folder / name / f"{name}_seg.nii.gz"
    write_volume(Volume((labels > 0).astype(np.uint8), read_volume(path).grid), path)
    return path


def test_only_the_whole_tumour_is_scored(tmp_path):
    write_brain(tmp_path)
    result = evaluate(tmp_path / "patient7" / "patient7_seg.nii.gz", write_masked(tmp_path, "TCGA_XX_0001"))
    assert [(row["structure"], row["dice"]) for row in result.rows] == [("WT", 1)]


@pytest.mark.parametrize(("name", "convention"), [("TCGA_XX_0001", None), ("mine", "whole-tumour")])
def test_a_mask_teaches_no_part_and_gets_its_share_of_the_patches(tmp_path, name, convention):
    write_brain(tmp_path / "data")
    write_masked(tmp_path / "data", name)
    settings = {"patch": 16, "batch": 60, "sampling.undivided": 0.2, "preprocessing.skull_stripped": False}
    recipe = load_recipe("brain", settings | {"augmentations.drop_inputs.probability": 0})
    problems = Problems()
    cases = labelled_cases(tmp_path / "data", recipe.task, DatasetOptions(convention), problems, SILENT)
    examples = cached_examples(cases, recipe, tmp_path / "cache", SILENT)
    (masked,) = [example for example in examples if "t2" not in example.inputs]
    assert not problems and masked.allowed.astype(int).tolist() == [[1, 0, 0, 0, 0], [0, 1, 1, 1, 0]]
    without_t2 = (BatchSource(examples, recipe, 0, CPU, 0).batch(0).images[:, 2] == 0).flatten(1).all(1)
    assert 5 <= without_t2.sum() <= 20
