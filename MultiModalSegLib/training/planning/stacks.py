"""Data sets of thick slices get their task's recipe for stacks, which needs no planning."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import BACKGROUND
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import has_task
from MultiModalSegLib.training.data.survey import Surveyed
from MultiModalSegLib.training.fine_tuning import FINE_TUNING_RATE, inherited_tables
from MultiModalSegLib.training.recipe import Recipe, merged, recipe_table


def stack_table(recipe: Recipe, cases: Sequence[Surveyed], parent: Model | None) -> dict[str, Any] | None:
    """None unless the parent is for stacks, or there is no parent and all labelled cases are stacks."""
    task, declared = recipe.task, declaration_of(recipe.task)
    labelled = [one for one in cases if one.item.case.labels]
    if not declared.stack_model:
        return None
    table = recipe_table(declared.stack_model) | {"task": task}
    if parent:
        table = merged(table, {"optimiser": {"learning_rate": FINE_TUNING_RATE}})
        suits = has_task(parent.spec, task) and parent.spec.preprocessing.in_plane_mm
        return table | inherited_tables(parent.spec, task) if suits else None
    if not labelled or not all(_is_stack(one, recipe) for one in labelled):
        return None
    untaught = set.intersection(*(set(one.item.convention.unlabelled(task)) for one in labelled))
    return table | {
        "outputs": {"channels": [BACKGROUND, *(n for n in task.structure_names if n not in untaught)]}
    }


def _is_stack(case: Surveyed, recipe: Recipe) -> bool:
    spacing_mm = case.facts.spacing_zyx_mm
    shape = np.rint(np.divide(case.facts.scan_zyx_mm, spacing_mm))
    return declaration_of(recipe.task).is_stack(next(iter(case.item.case.scans)), spacing_mm, shape)
