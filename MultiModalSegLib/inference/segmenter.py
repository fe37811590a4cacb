"""From an exam to labels on its own grid, with one model or an ensemble of several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume, from_upright
from MultiModalSegLib.inference import probabilities
from MultiModalSegLib.inference.devices import cpu_in_place_of, full_device
from MultiModalSegLib.inference.focus import region_box
from MultiModalSegLib.inference.intake import ready_exam
from MultiModalSegLib.inference.postprocessing import clean
from MultiModalSegLib.inference.predictor import predictor_for
from MultiModalSegLib.inference.preprocessing import exam_foreground
from MultiModalSegLib.inference.uncertainty import disagreement, percent_on_scan
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import common_task, require_suitable
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.frames import carried, scan_voxels_in_one
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.tasks.heart.checks import check_heart_result, check_heart_scan


@dataclass(frozen=True)
class Segmentation:
    labels: Volume
    structures: tuple[Structure, ...]  # those that were looked for
    device: str
    notes: tuple[str, ...]
    exam: Exam  # as the models saw it
    uncertainty: Volume | None = None  # in percentage points

    def brain_mask(self) -> Volume:
        """What was taken for brain, on the grid of the labels."""
        mask = self.exam.brain_mask or Volume(exam_foreground(self.exam), self.exam.first.grid)
        inside = resampled(mask, self.labels.grid).voxels_zyx > 0.5
        return Volume(inside.astype(np.uint8), self.labels.grid)


def segment_exam(
    exam: Exam, models: Sequence[Model], device: torch.device, reporter: Reporter, uncertain: bool = False
) -> Segmentation:
    while True:
        try:
            return _segment_on(device, exam, models, reporter, uncertain)
        except (RuntimeError, MemoryError) as error:  # in the steps around `run_network`, which has its own
            if not (full := full_device(error, device)):
                raise
        device = cpu_in_place_of(full, reporter)


@torch.inference_mode()
def _segment_on(
    device: torch.device, exam: Exam, models: Sequence[Model], reporter: Reporter, uncertain: bool
) -> Segmentation:
    task, spec = common_task(models), models[0].spec
    for model in models:
        require_suitable(model, exam.scans)
    if task.name == "heart":
        check_heart_scan(exam, max(spec.preprocessing.spacing_mm or (np.inf,)))
    grid = exam.first.grid
    brain_only = any(model.spec.preprocessing.skull_stripped for model in models)
    exam = ready_exam(exam, brain_only, device, reporter.part(0, 0.2))
    beliefs = []
    members: list[probabilities.Probabilities] | None = [] if uncertain else None
    for index, model in enumerate(models):
        share = reporter.part(0.2, 0.85).part(index / len(models), (index + 1) / len(models))
        belief, device = predictor_for(model).predict(exam, device, share, members)
        beliefs.append(belief)
    reporter.progress("Finishing", 0.85)
    belief = probabilities.mean(beliefs)
    if exam.region_lps_mm is not None:
        belief = belief.cropped(region_box(exam, belief.frame))
    undivided, on_scan = task.undivided_given(exam.scans), carried(belief.frame, exam.first.grid, grid)
    uncertainty = None
    if members:
        percent = percent_on_scan(disagreement(members, belief, undivided), on_scan, grid.shape_zyx)
        uncertainty = from_upright(percent, exam.grid)
    removals = tuple(clean(belief, spec.postprocessing, exam.first.grid.voxel_ml, bool(undivided)))
    belief = replace(belief, frame=on_scan)
    if task.name == "heart" and spec.postprocessing.one_piece_each and exam.region_lps_mm is None:
        _check_heart(exam, belief)
    labels = belief.labels_on_scan(grid.shape_zyx, undivided)
    notes = (*exam.notes, *_notes(exam, task, bool(labels.any())), *removals)
    structures = (undivided.structure,) if undivided else task.structures
    return Segmentation(from_upright(labels, exam.grid), structures, str(device), notes, exam, uncertainty)


def _check_heart(exam: Exam, belief: probabilities.Probabilities) -> None:
    labels = belief.labels()
    voxel_ml = exam.grid.voxel_ml * scan_voxels_in_one(belief.frame)
    confidence = belief.values.amax(0)[torch.from_numpy(labels > 0)].mean().item() if labels.any() else 0
    check_heart_result(exam, belief.task, labels, voxel_ml, confidence)


def _notes(exam: Exam, task: Task, found: bool) -> Iterator[str]:
    if not found:
        yield "Nothing was found: the segmentation is empty."
    elif undivided := task.undivided_given(exam.scans):
        missing = next(item.title for item in task.inputs if item.name == undivided.without)
        parts = ", ".join(task.parts(undivided.region))
        yield f"Without {missing}, {parts} cannot be told apart; they are given as one segment."
