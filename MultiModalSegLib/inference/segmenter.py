"""From an exam to labels on its own grid, with one model or an ensemble of several."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.skull import has_skull
from MultiModalSegLib.imaging.tasks import Structure, Task
from MultiModalSegLib.imaging.volume import Volume, from_upright
from MultiModalSegLib.inference import probabilities
from MultiModalSegLib.inference.postprocessing import remove_strays
from MultiModalSegLib.inference.predictor import predictor_for
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.reporting import Reporter


@dataclass(frozen=True)
class Segmentation:
    labels: Volume
    structures: tuple[Structure, ...]  # those that were looked for
    device: str
    notes: tuple[str, ...]


def common_task(models: Sequence[Model]) -> Task:
    def essence(task: Task) -> object:
        return task.streams, [(structure.value, structure.name) for structure in task.structures]

    for model in models[1:]:
        if essence(model.spec.task) != essence(models[0].spec.task):
            raise InputError(
                f"The models {models[0].name} and {model.name} are for different tasks. Use one."
            )
    return models[0].spec.task


def segment_exam(
    exam: Exam, models: Sequence[Model], device: torch.device, reporter: Reporter
) -> Segmentation:
    task = common_task(models)
    _check_suitable(exam, models)
    beliefs = []
    for index, model in enumerate(models):
        share = reporter.part(0.85 * index / len(models), 0.85 * (index + 1) / len(models))
        belief, device = predictor_for(model).predict(exam, device, share)
        beliefs.append(belief)
    reporter.progress("Finishing", 0.85)
    belief = probabilities.mean(beliefs)
    with torch.inference_mode():
        dropped_ml = remove_strays(belief, models[0].spec.postprocessing, exam.grid.voxel_ml)
    undivided = task.undivided_given(exam.scans)
    labels = belief.labels_on_scan(exam.first.grid.shape_zyx, undivided)
    notes = []
    if not labels.any():
        notes.append("Nothing was found: the segmentation is empty.")
    elif undivided:
        missing = next(item.title for item in task.inputs if item.name == undivided.without)
        parts = ", ".join(task.parts(undivided.region))
        notes.append(f"Without {missing}, {parts} cannot be told apart; they are given as one segment.")
    if dropped_ml:
        notes.append(
            f"Left out {len(dropped_ml)} tiny or doubtful spot(s), the largest of {max(dropped_ml):.3f} ml."
        )
    structures = (undivided.structure,) if undivided else task.structures
    return Segmentation(from_upright(labels, exam.grid), structures, str(device), tuple(notes))


def _check_suitable(exam: Exam, models: Sequence[Model]) -> None:
    for model in models:
        spec = model.spec
        stream = spec.task.streams[spec.task.stream_of(exam.scans)]
        trained = [name for name in stream if name in (spec.trained_inputs or stream)]
        if untrained := [name for name in exam.scans if name not in trained]:
            raise InputError(
                f"The model {model.name} was not trained on {', '.join(untrained)}. Choose another model."
            )
        if not spec.inputs_optional and (missing := [name for name in trained if name not in exam.scans]):
            raise InputError(
                f"The model {model.name} also needs {', '.join(missing)}. Add it, or use another."
            )
    if any(model.spec.preprocessing.skull_stripped for model in models):
        for name, scan in exam.scans.items():
            if has_skull(scan):
                raise InputError(
                    f"{exam.sources[name]} shows more than a brain, but the model needs the skull, scalp and "
                    "background set to 0. Strip the scan first, for example with HD-BET or SynthStrip."
                )
