"""Which built-in task some labels belong to, if any."""

from collections.abc import Collection, Sequence

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.segments import Legend
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.labels.assignment import by_meaning, drawn_structures, structure_named
from MultiModalSegLib.labels.choices import LabelChoices
from MultiModalSegLib.labels.conventions import (
    PLAIN,
    Convention,
    conventions,
    declared_convention,
    fitting_conventions,
    only_convention,
)

_TELLING_VALUES = 3


def task_of(
    legend: Legend,
    source: str,
    choices: LabelChoices,
    predictions: Sequence[Legend],
    settled: Collection[Convention],
) -> Task | None:
    """The task to score a file by, or None for labels that are compared as they are."""
    tasks = builtin_tasks()
    if named := choices.conventions.get(source):
        return None if named == PLAIN else tasks[conventions()[named].task]
    chosen = choices.chosen_names(legend, source)
    if texts := [text for text in chosen.values() if text]:
        return next((task for task in tasks.values() if any(structure_named(t, task) for t in texts)), None)
    if marked := marked_task(legend.header):
        return tasks.get(marked)
    expected = {marked for other in predictions if (marked := marked_task(other.header))}
    if expected - tasks.keys():
        return None  # a model for the user's own task writes that task's own values
    recognised = max(tasks.values(), key=lambda task: len(by_meaning(legend, task)))
    if by_meaning(legend, recognised):
        return recognised
    if _names_other_things(legend, predictions):
        return None
    values = {value for segment in legend.segments if segment not in chosen for value in segment.values}
    if declared := declared_convention(legend, values):
        return tasks[declared.task]
    if not expected and legend.mask_value and {o.mask_value for o in predictions} - {None, legend.mask_value}:
        return None  # two binary masks that are only stored differently
    if len(expected) == 1:
        task = tasks[expected.pop()]
        shared = any(values & other.values for other in predictions)
        if fitting_conventions(values, task) or not (shared or fitting_conventions(values, None)):
            return task
    if not predictions and legend.is_as_drawn and all(segment.is_named for segment in legend.segments):
        return None
    convention = only_convention(legend.path, values, fitting_conventions(values, None), settled)
    return tasks[convention.task] if convention else None


def _names_other_things(legend: Legend, predictions: Sequence[Legend]) -> bool:
    names = {segment.name.casefold() for segment in legend.segments if segment.is_named}
    theirs = {segment.name.casefold() for other in predictions for segment in other.segments}
    described = names and not legend.from_slicer
    return bool(described or names & theirs or legend.layered or any(s.term for s in legend.segments))


def surely_of_task(legends: Sequence[Legend], task: Task) -> bool:
    """Whether a data set is labelled for `task`. Values that count up from 1 are no sign, as anyone's do."""
    numbered = [legend for legend in legends if drawn_structures(legend, task) is None]
    if not numbered:
        drawn = {name for legend in legends for name in (drawn_structures(legend, task) or {}).values()}
        return len(drawn) * 2 > len(task.structures)
    each = [{value for segment in legend.filled for value in segment.values} for legend in numbered]
    for legend, values in zip(numbered, each, strict=True):
        if values and (declared := declared_convention(legend, values)):
            return declared.task == task.name
    if any(segment.is_named for legend in numbered for segment in legend.filled):
        return False
    together = set().union(*each)
    mixed = together not in each and all(fitting_conventions(values, task) for values in each)
    return _are_telling(together, task) or (mixed and any(_are_telling(values, task) for values in each))


def _are_telling(values: Collection[int], task: Task) -> bool:
    # A convention that counts up from 1 fits any such labels of which one is missing.
    gapped = any(max(map(int, one.values)) > len(one.values) for one in fitting_conventions(values, task))
    return len(values) >= _TELLING_VALUES and max(values) > len(values) and gapped
