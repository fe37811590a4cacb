"""Prepared cases, kept in the run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.team import ALONE, Team
from MultiModalSegLib.training.case_reading import read_ready_case
from MultiModalSegLib.training.datasets import LabelledCase, raise_all
from MultiModalSegLib.training.examples import Example, load_example, save_example
from MultiModalSegLib.training.memo import key_of
from MultiModalSegLib.training.preparation import prepare_example
from MultiModalSegLib.training.recipe import Recipe


def cached_examples(
    cases: Sequence[LabelledCase], recipe: Recipe, cache: Path, reporter: Reporter, team: Team = ALONE
) -> list[Example]:
    """The team's processes share out the cases that are not yet in the cache."""
    settings = (recipe.task, recipe.preprocessing, recipe.outputs)
    folders = [
        cache / key_of(item.case.files, list(item.case.scans), item.convention.name, settings)
        for item in cases
    ]

    def prepare_share() -> list[str]:
        problems, own = [], team.share(list(dict(zip(folders, cases, strict=True)).items()))
        for index, (folder, item) in enumerate(own):
            if not folder.exists():
                reporter.progress(f"Preparing {item.case.name}", index / len(own))
                reporter.stop_if_requested()
                try:
                    example = _prepare(item, recipe)
                except InputError as error:
                    problems.append(str(error))
                else:
                    save_example(example, folder)
        return problems

    raise_all([problem for problems in team.together(prepare_share) for problem in problems])
    return [load_example(folder) for folder in folders]


def _prepare(item: LabelledCase, recipe: Recipe) -> Example:
    ready = read_ready_case(item, recipe.task, recipe.preprocessing.skull_stripped)
    example = prepare_example(ready.exam, ready.labels_zyx, item.convention, recipe)
    return replace(example, fingerprints=ready.fingerprints, is_negative=item.case.labels is None)
