"""Making an exam ready for a model."""

from dataclasses import replace

import torch

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.inference.open_exam import once
from MultiModalSegLib.messages import require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.tasks.brain.intake import stripped_and_aligned


def ready_exam(exam: Exam, brain_only: bool, device: torch.device, reporter: Reporter) -> Exam:
    """With all scans on one grid, whose axes are the first scan's."""

    def changed() -> Exam | None:
        ready = stripped_and_aligned(exam, device, reporter) if brain_only else _on_one_grid(exam)
        return None if ready is exam else ready

    return once(exam, ("ready", brain_only), changed) or exam


def _on_one_grid(exam: Exam) -> Exam:
    require(exam.brain_mask is None, "This model takes no brain mask.", "Leave the mask out.")
    if exam.on_one_grid:
        return exam
    grid = exam.first.grid
    scans = {
        name: scan if scan.grid.matches(grid) else resampled(scan, grid) for name, scan in exam.scans.items()
    }
    for name, scan in scans.items():
        require(
            scan.voxels_zyx.any(),
            f"{exam.sources[name]} does not overlap the other scans.",
            "Register them first.",
        )
    note = "The scans were put on one grid as their headers place them, without registration."
    return replace(exam, scans=scans, notes=(*exam.notes, note))
