"""From an open exam to labels on its own grid, with one model or an ensemble of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import Exam, exam_foreground
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.pieces import LeftOut, Piece
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume, from_upright
from MultiModalSegLib.inference.devices import cpu_in_place_of, full_device
from MultiModalSegLib.inference.focus import region_box
from MultiModalSegLib.inference.intake import intake_for
from MultiModalSegLib.inference.limits import (
    cut_off_structures,
    cut_off_warnings,
    input_notes,
    unseen_structures,
)
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.postprocessing import clean, combined
from MultiModalSegLib.inference.predictor import Work, predictor_for
from MultiModalSegLib.inference.probabilities import Probabilities, mean
from MultiModalSegLib.inference.uncertainty import disagreement, percent_on_scan
from MultiModalSegLib.measures.function import Function
from MultiModalSegLib.measures.volumes import StructureVolume, structure_volumes
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import common_task, in_fixed_order, require_alike, require_suitable
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.grids import covering_box
from MultiModalSegLib.spatial.resampling import resampled


@dataclass(frozen=True)
class Segmentation:
    labels: Volume
    structures: tuple[Structure, ...]  # those that were looked for
    device: str
    notes: tuple[Note, ...]
    exam: Exam  # as the models saw it
    uncertainty: Volume | None = None  # in percentage points
    left_out: tuple[LeftOut, ...] = ()
    probabilities: Probabilities | None = None  # cleaned, on the models' grid
    # For a scan with phases. The fields above are then those of `function.phase`.
    phases: LabelPhases | None = None
    uncertainty_phases: LabelPhases | None = None
    function: Function | None = None

    def volumes(self, task: Task) -> tuple[StructureVolume, ...]:
        return structure_volumes(self.labels, task, self.structures, cut_off_structures(self.notes))

    def mask(self) -> Volume:
        """What the intake took for the organ, on the grid of the labels."""
        mask = self.exam.mask or Volume(exam_foreground(self.exam), self.exam.first.grid)
        inside = resampled(mask, self.labels.grid).voxels_zyx > 0.5
        return Volume(inside.astype(np.uint8), self.labels.grid)


def segment_exam(
    opened: OpenExam,
    models: Sequence[Model],
    device: torch.device,
    reporter: Reporter,
    corners_lps_mm: np.ndarray | None = None,
    uncertain: bool = False,
    mirror: bool = False,
    adjust: Callable[[Probabilities], None] | None = None,
) -> Segmentation:
    """Check the scans, take them in, run the models, clean and check the result, and label the input's grid.

    The box around `corners_lps_mm` limits the work. With `uncertain`, the answers' disagreement is mapped.
    `adjust` may change the probabilities in place before they are cleaned.
    """
    models = in_fixed_order(models)
    while True:
        try:
            work = Work(opened, device, reporter, mirror=mirror)
            return _segment(work, models, corners_lps_mm, uncertain, adjust)
        except (RuntimeError, MemoryError) as error:  # in the steps around `run_network`, which has its own
            if not (full := full_device(error, device)):
                raise
        device = cpu_in_place_of(full, reporter)


@torch.inference_mode()
def _segment(
    work: Work,
    models: Sequence[Model],
    corners_lps_mm: np.ndarray | None,
    uncertain: bool,
    adjust: Callable[[Probabilities], None] | None,
) -> Segmentation:
    task, specs, reporter = common_task(models), [model.spec for model in models], work.reporter
    exam, scan_grid = _taken_in(work, models), work.opened.exam.first.grid
    unseen = unseen_structures(exam, specs)
    if corners_lps_mm is not None:
        work = replace(work, region=exam.first.grid.cropped(exam.first.grid.box_around(corners_lps_mm)))
    predictions = []
    members: list[Probabilities] | None = [] if uncertain else None
    for index, model in enumerate(models):
        share = reporter.part(0.2, 0.85).part(index / len(models), (index + 1) / len(models))
        prediction, device = _predicted(model, exam, replace(work, reporter=share), members)
        predictions.append(prediction)
        work = replace(work, device=device)
    reporter.progress("Finishing", 0.85)
    probabilities = mean(predictions).without(unseen)
    undivided, uncertainty = task.undivided_given(exam.scans), None
    if work.region:
        probabilities = probabilities.cropped(region_box(work.region, probabilities.grid))
    if members:
        percent = percent_on_scan(
            disagreement([member.without(unseen) for member in members], probabilities, undivided),
            probabilities.grid,
            scan_grid,
        )
        uncertainty = from_upright(percent, exam.grid)
    if adjust:
        adjust(probabilities)
    removals = clean(probabilities, combined([spec.postprocessing for spec in specs]), bool(undivided))
    if check_result := declaration_of(task).function("check_result"):
        check_result(exam, probabilities, specs[0], work.region, partial(_second_look, models, work))
    stored = probabilities.labels_on_scan(exam.grid, undivided)
    labels = stored.upright().voxels_zyx
    for name in unseen:  # cleaning and interpolation can leave a few voxels of it
        labels[labels == task.values(name)[0]] = 0
    given = set(task.structure_names).difference(unseen, specs[0].outputs.left_out(task))
    structures = (undivided.structure,) if undivided else tuple(s for s in task.structures if s.name in given)
    field = covering_box(work.region, scan_grid) if work.region else None
    notes = [*exam.notes, *input_notes(exam, task, unseen), *(removal.warning for removal in removals)]
    notes += cut_off_warnings(Volume(labels, scan_grid), task, structures, field, bool(exam.phases))
    if not labels.any():
        notes.append(Note("Nothing was found: the segmentation is empty.", code="empty"))
    left_out = tuple(
        LeftOut(one.warning, Piece.of(one.probabilities.labels_on_scan(exam.grid, undivided)))
        for one in removals
    )
    return Segmentation(
        stored,
        structures,
        str(work.device),
        tuple(notes),
        exam,
        uncertainty,
        left_out,
        probabilities,
    )


@torch.inference_mode()
def run_model(exam: Exam, model: Model, device: torch.device, reporter: Reporter) -> None:
    """Take the exam in and run the network once, for those who watch the network and want no result."""
    work = Work(OpenExam(exam), device, reporter)
    _predicted(model, _taken_in(work, [model]), work, None)


def _taken_in(work: Work, models: Sequence[Model]) -> Exam:
    exam, specs = work.opened.exam, [model.spec for model in models]
    require_alike(models)
    for model in models:
        require_suitable(model, exam.scans)
    if check_scans := declaration_of(specs[0].task).function("check_scans"):
        check_scans(exam, specs[0])
    intake = intake_for(specs)
    ready = work.opened.once(intake, partial(intake, exam, work.device, work.reporter.part(0, 0.2)))
    return replace(ready, sources=exam.sources)


def _predicted(
    model: Model, exam: Exam, work: Work, members: list[Probabilities] | None
) -> tuple[Probabilities, torch.device]:
    """Run a model, or copy its kept probabilities. Either way the caller may change them."""
    predict = partial(predictor_for(model).predict, exam, work, members)
    if not work.opened.keeps_probabilities or members is not None:
        return predict()
    region = (work.region.shape_zyx, work.region.zyx_to_lps.tobytes()) if work.region else None
    variant = predictor_for(model), id(exam.scans), work.device, region, work.mirror
    kept, device = work.opened.once(("probabilities", model.folder, model.spec.members), predict, variant)
    return replace(kept, values=kept.values.clone()), device


def _second_look(models: Sequence[Model], work: Work, exam: Exam) -> Probabilities:
    """The cleaned probabilities for another exam, which a check has made from the user's."""
    work = Work(OpenExam(exam), work.device, work.reporter.part(0.85, 0.85))
    probabilities = mean([_predicted(model, exam, work, None)[0] for model in models])
    clean(probabilities, combined([model.spec.postprocessing for model in models]), False)
    return probabilities
