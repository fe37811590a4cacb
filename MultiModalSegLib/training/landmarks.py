"""Fitting the landmarks of histogram standardisation, which then travel in the model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from MultiModalSegLib.imaging.exam import foreground
from MultiModalSegLib.inference.histograms import landmarks_of, standard_landmarks
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.training.case_reading import read_ready_case
from MultiModalSegLib.training.datasets import LabelledCase, raise_all, try_each
from MultiModalSegLib.training.recipe import Recipe


def with_landmarks(recipe: Recipe, training: Sequence[LabelledCase], reporter: Reporter) -> Recipe:
    """The recipe with landmarks from the `training` cases, for each input that needs them and has none."""
    settings = {name: recipe.preprocessing.normalisation_of(name) for name in recipe.task.input_names}
    unfitted = [name for name, own in settings.items() if own.method == "nyul" and not own.landmarks]
    if not unfitted:
        return recipe
    found = defaultdict(list)

    def measure(item: LabelledCase) -> None:
        exam = read_ready_case(item, recipe.task, recipe.preprocessing.skull_stripped).exam
        for name, scan in exam.scans.items():
            if name in unfitted:
                found[name].append(landmarks_of(scan.voxels_zyx[foreground(scan.voxels_zyx)]))

    steps = [(f"Measuring the histograms of {item.case.name}", partial(measure, item)) for item in training]
    raise_all(try_each(steps, reporter)[1])
    for name, scans in found.items():
        settings[name] = replace(settings[name], landmarks=standard_landmarks(scans))
    return replace(recipe, preprocessing=replace(recipe.preprocessing, normalisation=settings))
