"""Making an exam ready for a model."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import torch

from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.resampling import resampled
from MultiModalSegLib.inference.brain_exam import stripped_and_aligned
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.schema import require

# A comparison puts one exam to several models; it is registered once. None stands for the exam as it is.
_brain_exams: WeakKeyDictionary[Exam, Exam | None] = WeakKeyDictionary()


def ready_exam(exam: Exam, brain_only: bool, device: torch.device, reporter: Reporter) -> Exam:
    """With all scans on one grid, whose axes are the first scan's."""
    if brain_only:
        if exam not in _brain_exams:
            ready = stripped_and_aligned(exam, device, reporter)
            _brain_exams[exam] = None if ready is exam else ready
        return _brain_exams[exam] or exam
    require(exam.brain_mask is None, "This model takes no brain mask. Leave the mask out.")
    if exam.on_one_grid:
        return exam
    grid = exam.first.grid
    scans = {
        name: scan if scan.grid.matches(grid) else resampled(scan, grid) for name, scan in exam.scans.items()
    }
    for name, scan in scans.items():
        require(
            scan.voxels_zyx.any(),
            f"{exam.sources[name]} does not overlap the other scans. Register them first.",
        )
    note = "The scans were put on one grid as their headers place them, without registration."
    return replace(exam, scans=scans, notes=(*exam.notes, note))
