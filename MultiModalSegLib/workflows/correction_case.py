"""The labels, the scans and the click model of one correction, checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from MultiModalSegLib.correction.reach import among
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io.formats import MAPS
from MultiModalSegLib.io.results import mark_of
from MultiModalSegLib.labels.conventions import PLAIN
from MultiModalSegLib.labels.label_maps import LabelMap, read_label_map
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.click_models import (
    click_model_for,
    click_models,
    named_click_model,
    no_click_model,
)
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.spatial.grids import offset_in, overlap
from MultiModalSegLib.storage import PathLike
from MultiModalSegLib.workflows.inputs import Inputs, task_and_cases, task_of


@dataclass(frozen=True, eq=False)
class CorrectionCase:
    labels_file: Path
    labels: LabelMap
    case: Case
    exam: Exam  # its first scan is the one that the labels were drawn on
    model: Model

    @property
    def source(self) -> Series | Path | None:
        """The scan whose grid is the exam's."""
        return self.case.grid_source(self.model.spec.task)

    @property
    def undivided(self) -> bool:
        """Whether the task's undivided region is one structure here. In empty labels, the scans decide."""
        task, voxels = self.model.spec.task, self.labels.volume.voxels_zyx
        if not task.undivided:
            return False
        if task.undivided.structure in self.labels.structures:
            return True
        is_empty = not among(voxels, task.values(task.undivided.region)).any()
        return is_empty and bool(task.undivided_given(self.exam.scans))

    @property
    def notes(self) -> tuple[Note, ...]:
        """Name the segments that a file of the task's structures cannot hold."""
        labelling = self.labels.labelling
        used = {segment for formula in labelling.formulas.values() for segment in formula.included}
        lost = [segment.label for segment in labelling.segments.filled if segment not in used]
        if self.labels.notes or not lost:
            return self.labels.notes
        cause = f"The corrected labels lack {', '.join(lost)}, since the task has no such structure."
        return (Note(cause, code="left-out", level="warning"),)


def open_case(
    labels: Path,
    inputs: Inputs,
    model: PathLike | None = None,
    task: str | None = None,
    meaning: Mapping[str, Any] | None = None,
    modality: str | None = None,
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    force: bool = False,
    reporter: Reporter = SILENT,
) -> CorrectionCase:
    """The arguments are those of `refine`; `meaning` holds its convention, match and absent."""
    reporter.progress("Reading", 0)
    require(
        labels.exists(), f"There is no file {labels}.", "Check the path.", code="file", subject=str(labels)
    )
    named = [named_click_model(model)] if model else []
    known = task_of(named, task) or _marked_task(labels)
    chosen, cases = task_and_cases(inputs, known, modality, order, series, reporter)
    require(len(cases) == 1, f"Clicks belong to one case, but {inputs} holds {len(cases)}.", "Give one.")
    clicker = named[0] if named else click_model_for(chosen)
    case = replace(cases[0], trusted=force)
    exam = read_exam(case, clicker.spec.task)
    found = read_label_map(labels, **(meaning or {}), task=clicker.spec.task, scan_grid=exam.grid)
    grid = found.labelling.segments.grid
    drawn_on = [name for name, scan in exam.scans.items() if offset_in(grid, scan.grid) is not None]
    require(
        drawn_on or (overlap(grid, exam.first.grid) and not _only_placed_otherwise(found, exam)),
        f"{labels} ({grid.describe()}) does not lie on {next(iter(exam.sources.values()))} "
        f"({exam.first.grid.describe()}).",
        "Check that they belong together, and save the labels with the geometry of their scan.",
        code="geometry",
        subject=str(labels),
    )
    # Registration moves every scan but the first.
    scans = {name: exam.scans[name] for name in (*drawn_on[:1], *exam.scans)}
    return CorrectionCase(labels, found, case, replace(exam, scans=scans), clicker)


def _only_placed_otherwise(labels: LabelMap, exam: Exam) -> bool:
    """Labels of a scan's size that lie elsewhere have lost their header, or are another scan's."""
    return sorted(labels.labelling.segments.grid.shape_zyx) == sorted(exam.first.grid.shape_zyx)


def _marked_task(labels: Path) -> Task | None:
    """The task that one of our results names."""
    name = mark_of(labels) if labels.is_file() else None
    tasks = {model.spec.task.name: model.spec.task for model in reversed(click_models())} | builtin_tasks()
    if name and name not in (*tasks, *MAPS, PLAIN):
        raise no_click_model(name)
    return tasks.get(name or "")
