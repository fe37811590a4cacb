"""The labelled cases in a researcher's folders, checked before any training starts."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.cases import Case, find_cases
from MultiModalSegLib.imaging.conventions import Convention, identify, named_convention, own_convention
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.exam_files import read_masked_exam, require_same_grid
from MultiModalSegLib.imaging.files import read_labels
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.training.examples import Example, load_example, save_example
from MultiModalSegLib.training.preparation import prepare_example
from MultiModalSegLib.training.recipe import Recipe


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    convention: Convention
    dataset: Path

    @property
    def patient(self) -> str:
        """The case's name without a visit's suffix (_s2, _ses-02, _tp1, BraTS 2023's -001)."""
        return re.sub(r"([_-](s|ses-?|tp|visit)\d+|(?<=\d{5})-\d{3})$", "", self.case.name.casefold())


def labelled_cases(
    dataset: Path, task: Task, convention_name: str | None, modality: str | None, reporter: Reporter
) -> list[LabelledCase]:
    """One convention holds for a whole data set, since a single case may lack the values that tell."""
    cases = find_cases(dataset, task, modality)
    problems, values = [], set()
    for case in cases:
        try:
            if case.problem or case.labels is None:
                raise InputError(
                    case.problem or f"{case.name} needs one label file, such as {case.name}_seg.nii.gz."
                )
            labels, header = read_labels(case.labels)
            values |= set(np.flatnonzero(np.bincount(labels.voxels_zyx.ravel())).tolist())
            last = case.labels
        except InputError as error:
            problems.append(str(error))
    raise_all(problems)
    convention = (
        named_convention(convention_name) if convention_name else identify(last, values, header, task)
    )
    if convention is None or convention.task != task.name or not convention.covers(values):
        raise InputError(
            f"The label values in {dataset} ({', '.join(map(str, sorted(values)))}) fit "
            f"{'not that' if convention_name else 'no'} convention of the {task.name} task. "
            "Check the data set, the recipe and --convention."
        )
    reporter.notice(f"{dataset}: {len(cases)} cases, labelled as {convention.title}.")
    return [LabelledCase(case, convention, dataset) for case in cases]


def negative_cases(dataset: Path, task: Task, modality: str | None) -> list[LabelledCase]:
    """Scans that hold none of the structures. Each stands alone, so a case's scans need not be aligned."""
    cases = find_cases(dataset, task, modality)
    raise_all([case.problem for case in cases if case.problem])
    return [
        LabelledCase(replace(case, scans={name: path}, labels=None), own_convention(task), dataset)
        for case in cases
        for name, path in case.scans.items()
    ]


def cached_examples(
    cases: Sequence[LabelledCase], recipe: Recipe, cache: Path, reporter: Reporter
) -> list[Example]:
    examples, problems = [], []
    for index, item in enumerate(cases):
        reporter.progress(f"Preparing {item.case.name}", index / len(cases))
        folder = cache / _cache_key(item, recipe)
        try:
            if not folder.exists():
                save_example(_prepare(item, recipe), folder)
            examples.append(load_example(folder))
        except InputError as error:
            problems.append(str(error))
    raise_all(problems)
    return examples


def read_labelled_exam(item: LabelledCase, task: Task) -> tuple[Exam, np.ndarray]:
    """The scans, and the labels on their upright grid; a negative's labels are all 0."""
    exam = read_masked_exam(item.case, task)
    if item.case.labels is None:
        return exam, np.zeros(exam.first.grid.shape_zyx, np.uint8)
    labels = read_labels(item.case.labels)[0].upright()
    require_same_grid(labels, item.case.labels, exam.first, next(iter(exam.sources.values())))
    return exam, labels.voxels_zyx


def _prepare(item: LabelledCase, recipe: Recipe) -> Example:
    example = prepare_example(*read_labelled_exam(item, recipe.task), item.convention, recipe)
    return replace(example, is_negative=item.case.labels is None)


def _cache_key(item: LabelledCase, recipe: Recipe) -> str:
    files = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in item.case.files]
    settings = (item.convention.name, recipe.task, recipe.preprocessing, recipe.outputs)
    return hashlib.sha256(ascii((list(item.case.scans), files, settings)).encode()).hexdigest()[:20]


def raise_all(problems: Sequence[str]) -> None:
    if problems:
        raise InputError("\n".join(problems))
