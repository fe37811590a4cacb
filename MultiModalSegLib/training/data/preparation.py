"""From an exam and its labels to a training example."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import Exam, exam_foreground, foreground
from MultiModalSegLib.data.task import BACKGROUND, HEALTHY, Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.distributed import SINGLE_PROCESS, ProcessGroup
from MultiModalSegLib.inference.normalisation import landmarks_of, standard_landmarks
from MultiModalSegLib.inference.preprocessing import preprocess
from MultiModalSegLib.labels.conventions import UNSEEN, Convention
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.grids import covering_box
from MultiModalSegLib.spatial.tensors import resample_codes
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.examples import (
    Example,
    class_names,
    keep_if_whole,
    load_example,
    merge_classes,
    save_example,
    structure_points,
)
from MultiModalSegLib.training.data.memo import key_of
from MultiModalSegLib.training.data.problems import for_all
from MultiModalSegLib.training.data.reading import read_ready_case
from MultiModalSegLib.training.recipe import Recipe


def prepare_example(exam: Exam, labels_zyx: np.ndarray, convention: Convention, recipe: Recipe) -> Example:
    """`labels_zyx` lies on the exam's upright grid."""
    task = recipe.task
    prepared = preprocess(exam, task, recipe.preprocessing)
    if recipe.preprocessing.in_plane_mm:
        labels_zyx = Volume(labels_zyx, exam.first.grid).thick_axis_first().voxels_zyx
        exam = replace(exam, scans={name: scan.thick_axis_first() for name, scan in exam.scans.items()})
    box = covering_box(prepared.grid, exam.first.grid)
    labels = labels_zyx[box]
    values = sorted({0, *np.flatnonzero(np.bincount(labels.ravel())).tolist()})
    code_of = np.zeros(values[-1] + 1, np.min_scalar_type(len(values)))
    code_of[values] = range(len(values))
    codes = code_of[labels]
    candidates = [_candidates(value, convention, task) for value in values]
    if settle_labels := declaration_of(task).function("settle_labels"):
        settle_labels(codes, candidates, exam.first.grid.spacing_zyx_mm)
    if HEALTHY in recipe.outputs.channels:
        codes[(codes == 0) & exam_foreground(exam)[box]] = len(candidates)
        candidates.append(candidates[0] - {BACKGROUND} | {HEALTHY})
    allowed = np.array([[name in names for name in class_names(task)] for names in candidates])
    if undivided := task.undivided_given(exam.scans):
        allowed = merge_classes(allowed, task, undivided.region)
    codes = resample_codes(codes, exam.first.grid.cropped(box), prepared.grid)
    points = structure_points(codes, allowed)
    return Example(prepared.images.numpy(), codes, allowed, points, tuple(exam.scans), prepared.stream)


def _candidates(value: int, convention: Convention, task: Task) -> set[str]:
    name = convention.structure_of(value)
    if value == 0:
        return {BACKGROUND, *convention.unlabelled(task)}
    if name == UNSEEN:
        return set(class_names(task))
    if task.undivided and name == task.undivided.structure.name:
        return set(task.parts(task.undivided.region))
    return {name, BACKGROUND} if value in convention.wider else {name}


def cached_examples(
    cases: Sequence[LabelledCase],
    recipe: Recipe,
    cache: Path,
    reporter: Reporter,
    processes: ProcessGroup = SINGLE_PROCESS,
) -> list[Example]:
    """Prepare the cases that are not yet in the cache, shared out among the processes."""
    settings = (recipe.task, recipe.preprocessing, recipe.outputs)

    def folder_of(item: LabelledCase) -> Path:
        return cache / key_of(item.case.files, list(item.case.scans), item.convention, settings)

    def prepare(item: LabelledCase) -> None:
        ready = read_ready_case(item, recipe)
        example = prepare_example(ready.exam, ready.labels_zyx, item.convention, recipe)
        example = replace(example, fingerprints=ready.fingerprints, is_negative=item.case.labels is None)
        save_example(example, folder_of(item))

    own = processes.share(list({folder_of(item): item for item in cases}.values()))
    missing = [item for item in own if not keep_if_whole(folder_of(item))]
    processes.on_all(lambda: for_all("Preparing", prepare, missing, reporter))
    return [load_example(folder_of(item)) for item in cases]


def with_landmarks(recipe: Recipe, training: Sequence[LabelledCase], reporter: Reporter) -> Recipe:
    """The recipe with landmarks from the `training` cases, for each input that needs them and has none."""
    settings = {name: recipe.preprocessing.normalisation_of(name) for name in recipe.task.input_names}
    unfitted = [name for name, own in settings.items() if own.method == "nyul" and not own.landmarks]
    if not unfitted:
        return recipe
    found = defaultdict(list)

    def measure(item: LabelledCase) -> None:
        exam = read_ready_case(item, recipe).exam
        for name, scan in exam.scans.items():
            if name in unfitted:
                found[name].append(landmarks_of(scan.voxels_zyx[foreground(scan.voxels_zyx)]))

    for_all("Measuring the histograms of", measure, training, reporter)
    for name, scans in found.items():
        settings[name] = replace(settings[name], landmarks=standard_landmarks(scans))
    return replace(recipe, preprocessing=replace(recipe.preprocessing, normalisation=settings))
