"""From an exam and its labels to a training example."""

import numpy as np

from MultiModalSegLib.imaging.conventions import Convention
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.tasks import BACKGROUND, HEALTHY, Task
from MultiModalSegLib.inference.frames import covering_box, frame_of, resample_codes
from MultiModalSegLib.inference.preprocessing import exam_foreground, preprocess
from MultiModalSegLib.training.examples import IGNORED, Example, class_names, merge_classes, structure_points
from MultiModalSegLib.training.heart_priors import settle_by_anatomy
from MultiModalSegLib.training.recipe import Recipe


def prepare_example(exam: Exam, labels_zyx: np.ndarray, convention: Convention, recipe: Recipe) -> Example:
    """`labels_zyx` lies on the exam's upright grid."""
    task = recipe.task
    prepared = preprocess(exam, task, recipe.preprocessing)
    box = covering_box(prepared.frame)
    labels = labels_zyx[box]
    values = sorted({0, *np.flatnonzero(np.bincount(labels.ravel())).tolist()})
    code_of = np.zeros(values[-1] + 1, np.min_scalar_type(len(values)))
    code_of[values] = range(len(values))
    codes = code_of[labels]
    candidates = [_candidates(value, convention, task) for value in values]
    settle_by_anatomy(task, codes, candidates, exam.first.grid.spacing_zyx_mm)
    if HEALTHY in recipe.outputs.channels:
        codes[(codes == 0) & exam_foreground(exam)[box]] = len(candidates)
        candidates.append(candidates[0] - {BACKGROUND} | {HEALTHY})
    allowed = np.array([[name in names for name in class_names(task)] for names in candidates])
    if undivided := task.undivided_given(exam.scans):
        allowed = merge_classes(allowed, task, undivided.region)
    codes = resample_codes(codes, frame_of(box), prepared.frame)
    points = structure_points(codes, allowed)
    return Example(prepared.images.numpy(), codes, allowed, points, tuple(exam.scans), prepared.stream)


def _candidates(value: int, convention: Convention, task: Task) -> set[str]:
    name = convention.structure_of(value)
    if value == 0:
        return {BACKGROUND, *convention.unlabelled(task)}
    if name == IGNORED:
        return set(class_names(task))
    if task.undivided and name == task.undivided.structure.name:
        return set(task.parts(task.undivided.region))
    return {name, BACKGROUND} if value in convention.wider else {name}
