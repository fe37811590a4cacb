"""Reading every case once before training, to find its problems and to measure what the planner needs."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.exam import exam_foreground
from MultiModalSegLib.data.volume import Box, Grid, Volume, bounding_box
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.intake import intake_for, place_by_headers
from MultiModalSegLib.models.spec import Design
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.memo import Memo, key_of
from MultiModalSegLib.training.data.reading import read_labelled_exam
from MultiModalSegLib.training.planning.planner import CaseFacts, Intensities, StructureShape

_MOST_SAMPLES = 200_000
_SPECK_VOXELS = 10


@dataclass(frozen=True)
class Surveyed:
    item: LabelledCase
    facts: CaseFacts


def survey(item: LabelledCase, recipe: Design, memo: Memo) -> Surveyed:
    key = key_of(item.case.files, list(item.case.scans), item.segment_values)
    return Surveyed(item, memo.recall(CaseFacts, key, partial(_measure, item, recipe)))


def _measure(item: LabelledCase, recipe: Design) -> CaseFacts:
    started = time.monotonic()
    exam, given = read_labelled_exam(item, recipe.task)
    seconds = time.monotonic() - started
    grid = exam.first.grid
    if intake_for([recipe]) is place_by_headers:
        exam = place_by_headers(exam, CPU, SILENT)
    else:  # the scans are registered later, so their headers need not agree yet
        exam = replace(
            exam, scans={name: scan for name, scan in exam.scans.items() if scan.grid.matches(grid)}
        )
    labels = labels_on(given, grid)
    whole, box = grid.whole, bounding_box(labels)
    inner = labels[box or whole]
    values = np.flatnonzero(np.bincount(inner.ravel())[1:]) + 1
    return CaseFacts(
        spacing_zyx_mm=tuple(grid.spacing_zyx_mm.tolist()),
        scan_zyx_mm=_extent_mm(whole, grid),
        foreground_zyx_mm=_extent_mm(bounding_box(exam_foreground(exam)) or whole, grid),
        labelled_zyx_mm=_extent_mm(box, grid) if box else None,
        shapes=tuple(_shape(inner == value, int(value), box or whole, grid) for value in values),
        intensities={
            name: _intensities(scan.voxels_zyx, scan.voxels_zyx[box][inner > 0])
            for name, scan in exam.scans.items()
            if box
        },
        reading_seconds=seconds,
        fingerprint=exam.first.fingerprint(),
        labels_fingerprint=Volume(labels, grid).cropped(box or (slice(0, 1),) * 3).fingerprint(),
    )


def _extent_mm(box: Box, grid: Grid) -> tuple[float, ...]:
    return tuple((np.array([part.stop - part.start for part in box]) * grid.spacing_zyx_mm).tolist())


def _shape(mask: np.ndarray, value: int, box: Box, grid: Grid) -> StructureShape:
    voxels, padded = np.count_nonzero(mask), np.pad(mask, 1)
    faces = np.array([np.count_nonzero(np.diff(padded, axis=axis)) for axis in range(3)])
    # A sheet's thickness is twice its volume over its surface, which voxels' faces overstate by half.
    thickness_mm = 3 * voxels / (faces / grid.spacing_zyx_mm).sum()
    centre_x = box[2].start + 0.5 + mask.sum(axis=(0, 1)) @ np.arange(mask.shape[2]) / voxels
    pieces = np.bincount(ndimage.label(mask[bounding_box(mask)], np.ones((3, 3, 3)))[0].ravel())[1:]
    sizeable = pieces[pieces > _SPECK_VOXELS]
    smallest_ml = float(sizeable.min() * grid.voxel_ml) if sizeable.size else None
    leftward = float(centre_x / grid.shape_zyx[2] - 0.5)
    return StructureShape(value, float(thickness_mm), leftward, float(pieces.max() / voxels), smallest_ml)


def _intensities(voxels_zyx: np.ndarray, labelled: np.ndarray) -> Intensities:
    low, high = np.percentile(labelled[:: len(labelled) // _MOST_SAMPLES + 1], (0.5, 99.5))
    darkest = np.percentile(voxels_zyx[::2, ::4, ::4], 1)
    return Intensities(float(darkest), float(low), float(high))
