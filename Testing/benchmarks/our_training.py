"""A step of our training loop, set up as the `train` command does."""

from pathlib import Path

import torch

from benchmarks.bench import Sizes
from benchmarks.clock import mean_seconds
from benchmarks.results import Sample
from benchmarks.shared_recipe import pace, shared_recipe
from MultiModalSegLib.process import reuse_freed_memory
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.training.data.cases import DatasetOptions, labelled_cases
from MultiModalSegLib.training.data.preparation import cached_examples
from MultiModalSegLib.training.data.problems import Problems
from MultiModalSegLib.training.loop import Fold, Trainer


def step_time(cohort: Path, device: str, sizes: Sizes, folder: Path) -> Sample:
    reuse_freed_memory()
    recipe, left_out = shared_recipe(sizes)
    problems = Problems()
    cases = labelled_cases(cohort, recipe.task, DatasetOptions(), problems, SILENT)
    problems.raise_any()
    examples = cached_examples(cases, recipe, folder / "cache", SILENT)
    trainer = Trainer(recipe, Fold(0, examples, (), folder / "fold0"), torch.device(device))
    seconds = mean_seconds(trainer.step, device, sizes.warm_up_steps, sizes.timed_steps)
    lacking = f"Both without {', '.join(left_out)}, which MONAI lacks; " if left_out else ""
    return Sample(seconds, note=f"{lacking}ours {pace(recipe, seconds)}")
