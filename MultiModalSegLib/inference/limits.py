"""What the scans cannot show: structures that need an input which is missing, or that run off the edge."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Box, Volume, bounding_box
from MultiModalSegLib.measures.function import has_base_and_apex, stack_ends
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.spec import ModelSpec

CUT_OFF = "cut-off"
_EDGE_MM = 2.0  # networks often leave the outermost voxels unlabelled
_LEAST_CUT = 0.3  # of the volume to the power 2/3; a ball with so wide a cut has lost 1%
_SMALLEST_CUT_ML = 0.5


def unseen_structures(exam: Exam, specs: Sequence[ModelSpec]) -> list[str]:
    """Return the structures that no scan shows, and refuse an exam that shows none which can be given.

    A structure counts only if a model was trained on an input that shows it.
    """
    task = specs[0].task
    trained = {name for spec in specs for name in spec.trained_inputs or task.input_names}
    needs = declaration_of(task).shown_by
    unseen = [
        name for name, inputs in needs.items() if trained & {*inputs} and not exam.scans.keys() & inputs
    ]
    undivided = task.undivided_given(exam.scans)
    if unseen and undivided:
        given = " and ".join(exam.sources.values())
        wanted = _titles(task, [undivided.without, *(name for one in unseen for name in needs[one])])
        exam.refuse(
            f"{given} alone shows too little for a right result.", f"Add {wanted}.", code="too-few-inputs"
        )
    return [] if exam.trusted else unseen


def input_notes(exam: Exam, task: Task, unseen: Sequence[str]) -> Iterator[Note]:
    for name in unseen:
        parts = [one.title for one in task.structures if one.name == name]
        parts += [region.title for region in task.regions if name in region.structures]
        missing = _titles(task, declaration_of(task).shown_by[name])
        cause = (
            f"Without {missing}, the scans do not show {' or '.join(parts).lower()}, so they are not given."
        )
        yield Note(cause, code="not-shown", subject=name, level="warning")
    if undivided := task.undivided_given(exam.scans):
        missing, names = _titles(task, [undivided.without]), ", ".join(task.parts(undivided.region))
        yield Note(
            f"Without {missing}, {names} cannot be told apart; they are given as one segment.",
            code="undivided",
        )


def _titles(task: Task, inputs: Sequence[str]) -> str:
    return " or ".join(item.title for item in task.inputs if item.name in inputs)


def cut_off_structures(notes: Iterable[Note]) -> set[str]:
    return {note.subject for note in notes if note.code == CUT_OFF}


def cut_off_warnings(
    labels: Volume, task: Task, structures: Sequence[Structure], region: Box | None, over_phases: bool = False
) -> Iterator[Note]:
    """Warn of each structure that the edge of the scan, or of the user's region, cuts through.

    The two ends of a stack through the ventricles have rules of their own: `over_phases`, in `function_of`.
    """
    field = labels.cropped(region)
    box = bounding_box(field.voxels_zyx)
    if box is None:
        return
    spacing_mm, found = field.grid.spacing_zyx_mm, field.cropped(box)
    edges = []  # the slices that lie at an edge, each with its axis
    for axis, (part, size) in enumerate(zip(box, field.grid.shape_zyx, strict=True)):
        depth = max(round(_EDGE_MM / spacing_mm[axis]), 1)
        edges += [
            (axis, n - part.start) for n in range(part.start, part.stop) if min(n, size - 1 - n) < depth
        ]
    if has_base_and_apex(labels.grid, task):
        axis = labels.grid.slice_axis
        if field.grid.shape_zyx[axis] == labels.grid.shape_zyx[axis]:
            edges = [edge for edge in edges if edge[0] != axis]
            if not over_phases:
                yield from stack_ends(labels, task, structures)
    if not edges:
        return
    for structure in structures:
        mask = found.voxels_zyx == structure.value
        ml = np.count_nonzero(mask) * field.grid.voxel_ml
        areas_mm2 = [mask.take(n, axis).sum() * spacing_mm.prod() / spacing_mm[axis] for axis, n in edges]
        is_cut = ml >= _SMALLEST_CUT_ML and max(areas_mm2) > _LEAST_CUT * (1000 * ml) ** (2 / 3)
        if is_cut and structure.name not in declaration_of(task).runs_off:
            axis, n = edges[int(np.argmax(areas_mm2))]
            place = found.grid.to_lps_mm(np.insert(np.argwhere(mask.take(n, axis)).mean(axis=0), axis, n))
            edge = "region or the scan" if region else "scan"
            yield Note(
                f"{structure.title} is cut off by the edge of the {edge}, so its true volume is larger.",
                code=CUT_OFF,
                subject=structure.name,
                place_lps_mm=tuple(place.tolist()),
                level="warning",
            )
