"""Reading a labelled case, and bringing it onto one grid as segmenting would."""

from dataclasses import dataclass, replace

import numpy as np

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.intake import intake_for, place_by_headers
from MultiModalSegLib.io.images import read_labels
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.spec import Design
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.grids import overlap
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.training.data.cases import LabelledCase


@dataclass(frozen=True, eq=False)
class ReadyCase:
    exam: Exam
    labels_zyx: np.ndarray  # on the exam's grid
    fingerprints: tuple[str, ...]  # of the scans as they were read


def read_labelled_exam(item: LabelledCase, task: Task) -> tuple[Exam, Volume]:
    """The scans, and the labels on the upright grid of one of them; a negative's labels are all 0."""
    exam, path = _masked_exam(item.case, task), item.case.labels
    first = exam.first.grid
    if path is None:
        return exam, Volume(np.zeros(first.shape_zyx, np.uint8), first)
    found = read_segments(path, scan_grid=first)
    grid = next((scan.grid for scan in exam.scans.values() if scan.grid.matches(found.grid)), first)
    source = next(iter(exam.sources.values()))
    if not found.from_slicer:  # Slicer crops a segmentation to its segments, and may give it finer voxels
        require(
            grid.matches(found.grid),
            f"{path} ({found.grid.describe()}) and {source} ({first.describe()}) lie on different grids.",
            "Save the labels with the geometry of their scan.",
            code="geometry",
            subject=str(path),
        )
        return exam, Volume(labels_on(found.layers[0], grid), grid)
    if found.filled and not overlap(found.grid, grid):
        raise InputError(
            f"{path} does not overlap {source}.", "Check that they belong together.", code="geometry"
        )
    values = item.segment_values or {segment: segment.values[0] for segment in found.filled}
    # Contours that were filled on another grid before may now overlap otherwise, and lie in other layers.
    now = {(one.identifier, one.values): one for one in found.segments}
    values = {now.get((one.identifier, one.values), one): value for one, value in values.items()}
    layers = [labels_on(layer, grid) for layer in found.layers]
    labels = np.zeros(grid.shape_zyx, np.uint16)
    sizes = {s: np.count_nonzero(found.layers[s.layer].voxels_zyx == s.values[0]) for s in values}
    for segment in sorted(values, key=lambda s: -sizes[s]):  # where segments overlap, the smaller one wins
        labels[layers[segment.layer] == segment.values[0]] = values[segment]
    return exam, Volume(labels, grid)


def read_ready_case(item: LabelledCase, recipe: Design) -> ReadyCase:
    exam, labels = read_labelled_exam(item, recipe.task)
    fingerprints = tuple(scan.fingerprint() for scan in exam.scans.values())
    intake = intake_for([recipe])
    if intake is not place_by_headers:
        # Registration moves all but the first, so the labelled scan goes first.
        names = sorted(exam.scans, key=lambda name: not exam.scans[name].grid.matches(labels.grid))
        exam = replace(exam, scans={name: exam.scans[name] for name in names})
    exam = intake(exam, CPU, SILENT)
    return ReadyCase(exam, labels_on(labels, exam.first.grid), fingerprints)


def _masked_exam(case: Case, task: Task) -> Exam:
    """Each scan that has a mask is set to 0 outside it."""
    exam = read_exam(case, task)
    scans = dict(exam.scans)
    for name in case.masks.keys() & scans.keys():
        mask = read_labels(case.masks[name])[0].upright()
        require(
            mask.grid.matches(scans[name].grid),
            f"{case.masks[name]} ({mask.grid.describe()}) and {case.scans[name]} "
            f"({scans[name].grid.describe()}) lie on different grids.",
            "Register and resample them to one grid first.",
        )
        scans[name] = Volume(scans[name].voxels_zyx * (mask.voxels_zyx > 0), scans[name].grid)
    return replace(exam, scans=scans, trusted=True)
