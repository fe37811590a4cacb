"""An intake brings an exam's scans onto one grid, as a model expects them. Training uses the same one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import SimpleITK as sitk
import torch

from MultiModalSegLib.data.declaration import Declaration, declarations
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.nnunet_pipeline import NNUNET
from MultiModalSegLib.models.spec import Design
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.alignment import find_transforms
from MultiModalSegLib.spatial.itk import matrix_of
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.resampling import resampled

# Its notes name inputs and not files, since an open exam is reused under other file names.
Intake = Callable[[Exam, torch.device, Reporter], Exam]


def declared_intake(specs: Sequence[Design]) -> Declaration | None:
    """The built-in task whose intake any of the models or recipes goes through."""
    for spec in specs:
        for name, declared in declarations().items():
            asked = declared.intake_setting and getattr(spec.preprocessing, declared.intake_setting)
            # nnU-Net's plans have no such setting, so its models get their task's intake.
            own = name == spec.task.name and (not declared.intake_setting or spec.network.name == NNUNET)
            if declared.functions.intake and (asked or own):
                return declared
    return None


def intake_for(specs: Sequence[Design]) -> Intake:
    """The models of an ensemble share the most thorough intake that any of them asks for."""
    declared = declared_intake(specs)
    if declared and (intake := declared.function("intake")):
        return intake
    return register_rigidly if any(spec.preprocessing.registered for spec in specs) else place_by_headers


def place_by_headers(exam: Exam, device: torch.device, reporter: Reporter) -> Exam:
    if exam.on_one_grid:
        return exam
    note = "The scans were put on one grid as their headers place them, without registration."
    return _on_first_grid(exam, {}, note)


def register_rigidly(exam: Exam, device: torch.device, reporter: Reporter) -> Exam:
    if len(exam.scans) == 1:
        return exam
    reporter.progress("Aligning the scans", 0)
    transforms = find_transforms(exam, {name: MaskedScan.of_foreground(s) for name, s in exam.scans.items()})
    return _on_first_grid(exam, transforms, f"The scans were registered to {next(iter(exam.scans))}.")


def _on_first_grid(exam: Exam, transforms: Mapping[str, sitk.Transform | None], note: str) -> Exam:
    grid, scans = exam.first.grid, dict(exam.scans)
    for name, scan in exam.scans.items():
        if transforms.get(name) or not scan.grid.matches(grid):
            scans[name] = resampled(scan, grid, transforms.get(name))
        require(
            scans[name].voxels_zyx.any(),
            f"{exam.sources[name]} does not overlap the other scans.",
            "Register them first.",
        )
    matrices = {name: matrix_of(transform) for name, transform in transforms.items() if transform}
    return replace(exam, scans=scans, transforms=matrices, notes=(*exam.notes, Note(note)))
