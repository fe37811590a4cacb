"""The task of some data sets: ours if their labels surely follow a known convention, else their own."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.finding import guess_task
from MultiModalSegLib.io.dataset_json import description_near
from MultiModalSegLib.labels.conventions import (
    PLAIN,
    declared_convention,
    fitting_conventions,
    named_convention,
)
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.data.cases import DatasetOptions, cases_of, raise_all, try_each
from MultiModalSegLib.training.data.label_facts import LabelFacts, label_facts
from MultiModalSegLib.training.data.own_inputs import own_input_names, task_taking
from MultiModalSegLib.training.data.own_tasks import own_task

_TELLING_VALUES = 3


def discover_task(sources: Sequence[Path], reading: DatasetOptions, reporter: Reporter) -> Task:
    if reading.convention and reading.convention != PLAIN:
        return builtin_tasks()[named_convention(reading.convention).task]
    for source in () if reading.convention else sources:
        task = guess_task(source)
        with suppress(InputError):  # it then is no data set of that task
            cases = [case for case in cases_of(source, task, reading.modality) if not case.problem]
            if _follows_a_convention(_readable_labels(cases, reading, reporter)[0], task):
                return task
    inputs = (reading.modality,) if reading.modality else own_input_names(sources[0])
    cases = [case for source in sources for case in cases_of(source, task_taking(inputs), None)]
    labels, problems = _readable_labels(cases, reading, reporter)
    if not labels:
        raise_all(
            problems
            or [
                f"{sources[0]} holds no labels for its scans. Name each label file after its case, as in "
                "case1_seg.nii.gz, or put it in a folder labels beside a folder images."
            ]
        )
    return own_task(inputs, list(labels.values()), _title(sources[0]))


def _readable_labels(
    cases: Sequence[Case], reading: DatasetOptions, reporter: Reporter
) -> tuple[dict[Path, LabelFacts], list[str]]:
    def read(path: Path) -> tuple[Path, LabelFacts]:
        return path, label_facts(path, reading.memo)

    steps = [(f"Reading the labels of {c.name}", partial(read, c.labels)) for c in cases if c.labels]
    labels, problems = try_each(steps, reporter)
    return dict(labels), problems


def _follows_a_convention(labels: dict[Path, LabelFacts], task: Task) -> bool:
    """Values that count up from 1 say nothing, since anyone's labels do."""
    named = {path: facts.structures_in(task) for path, facts in labels.items()}
    numbered = {path: facts for path, facts in labels.items() if named[path] is None}
    if not numbered:
        structures = {name for found in named.values() if found for name in found.values()}
        return len(structures) * 2 > len(task.structures)
    values = {value for facts in numbered.values() for value in facts.values}
    path, facts = next(iter(numbered.items()))
    if declared := declared_convention(path, values, facts.header):
        return declared.task == task.name
    described = any(segment.is_named for facts in numbered.values() for segment in facts.segments)
    telling = len(values) >= _TELLING_VALUES and max(values) > len(values) and not described
    # A convention that counts up from 1 fits any such labels of which one is missing.
    return telling and any(
        max(map(int, convention.values)) > len(convention.values)
        for convention in fitting_conventions(values, task)
    )


def _title(source: Path) -> str:
    return description_near(source if source.is_dir() else source.parent, look_above=False).name
