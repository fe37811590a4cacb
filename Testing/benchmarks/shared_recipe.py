"""The part of the brain recipe that MONAI has equivalents for, which both training loops follow."""

import math
from dataclasses import replace

from benchmarks.bench import Sizes
from MultiModalSegLib.training.recipe import Recipe, Sampling, load_recipe

_AUGMENTATIONS = ("gain_and_shift", "noise", "blur", "gamma")
_SAMPLING = (
    "patch",
    "batch",
    "on_structure",
    "rotation_degrees",
    "rotation_probability",
    "scale",
    "scale_probability",
    "flip_axes",
)


def shared_recipe(sizes: Sizes) -> tuple[Recipe, list[str]]:
    """With the names of the augmentations that are left out."""
    recipe = load_recipe("brain", sizes.training_settings)
    sampling = Sampling(**{name: getattr(recipe.sampling, name) for name in _SAMPLING})
    kept = {name: settings for name, settings in recipe.augmentations.items() if name in _AUGMENTATIONS}
    left_out = [name for name in recipe.augmentations if name not in kept]
    left_out += [name for name, value in vars(recipe.sampling).items() if value != getattr(sampling, name)]
    return replace(recipe, sampling=sampling, augmentations=kept), left_out


def pace(recipe: Recipe, step_seconds: float) -> str:
    voxels = math.prod(recipe.sampling.patch) * recipe.sampling.batch
    return f"{voxels / step_seconds / 1e6:.2f} M voxels a second"
