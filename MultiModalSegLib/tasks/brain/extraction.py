"""Finding the brain in each scan of an exam, whether or not it still has its skull."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.data.declaration import declarations
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.intensities import is_ct
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.inference.devices import CPU
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.postprocessing import keep_one_piece_each
from MultiModalSegLib.inference.predictor import Work, predictor_for
from MultiModalSegLib.inference.side_by_side import side_by_side
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.masked_scan import COARSE_MM, MaskedScan
from MultiModalSegLib.spatial.resampling import coarsened, resampled
from MultiModalSegLib.spatial.tensors import resample
from MultiModalSegLib.tasks.brain.skull import SMALLEST_BRAIN_ML, has_skull, stripped_under_haze

_LEAST_SURE_SHARE = 0.82  # of the mask: above 0.91 in training heads, below 0.74 in chests


def told_from_heads(exam: Exam) -> tuple[Exam, list[str]]:
    """Return the exam with a clean background around each stripped brain, and the names of the heads."""
    skulls = list(side_by_side(has_skull, exam.scans.values()))
    found = {
        name: None if is_ct(scan) else stripped_under_haze(scan)
        for (name, scan), skull in zip(exam.scans.items(), skulls, strict=True)
        if skull
    }
    if cleared := {name: scan for name, scan in found.items() if scan}:
        note = f"Faint values around the stripped brain were set to 0 in {', '.join(cleared)}."
        exam = replace(exam, scans=exam.scans | cleared, notes=(*exam.notes, Note(note)))
    return exam, [name for name in found if name not in cleared]


def brain_in(exam: Exam, name: str, is_head: bool, device: torch.device) -> MaskedScan:
    scan = exam.scans[name]
    if is_ct(scan):
        exam.refuse(
            f"{exam.sources[name]} looks like a CT, but the brain models take only MR.",
            code="modality",
            name=name,
        )
    if not is_head:
        brain = MaskedScan.of_foreground(scan)
    elif exam.mask and scan is exam.first:
        head = coarsened(scan, COARSE_MM)
        mask = Volume(exam.mask.voxels_zyx > 0, exam.mask.grid)
        brain = MaskedScan(head, resampled(mask, head.grid).voxels_zyx).trimmed()
        require(
            brain.inner.any(),
            f"The brain mask does not lie on {exam.sources[name]}.",
            "Give that scan's mask.",
        )
    else:
        brain = found_by_model(coarsened(scan, COARSE_MM), device).trimmed()
        if brain.ml < SMALLEST_BRAIN_ML or np.mean(brain.share[brain.mask] > 0.9) < _LEAST_SURE_SHARE:
            exam.refuse(
                f"No brain was found in {exam.sources[name]}.",
                "Give an MR scan of the head.",
                code="no-brain",
                name=name,
            )
    require(brain.inner.any(), f"{exam.sources[name]} shows too little of a brain.", "Give the whole scan.")
    return brain


@torch.inference_mode()
def found_by_model(head: Volume, device: torch.device) -> MaskedScan:
    model = find_model(declarations()["brain"].mask_model)
    exam = Exam({model.spec.task.input_names[0]: head}, head.grid, {})
    probabilities, _ = predictor_for(model).predict(exam, Work(OpenExam(exam), device, SILENT))
    keep_one_piece_each(probabilities)
    share = resample(probabilities.any_structure(), probabilities.grid, head.grid).cpu().numpy()
    if box := bounding_box(share > 0.5):  # a cyst or a necrotic core belongs to the brain
        inside = share[box] > 0.5
        share[box][ndimage.binary_fill_holes(inside) & ~inside] = 1
    return MaskedScan(head, share)


def brain_alone(scan: Volume, trusted: bool = True) -> tuple[Volume, MaskedScan]:
    """The scan with any haze cleared, and its brain."""
    exam, heads = told_from_heads(Exam({"scan": scan}, scan.grid, {"scan": "The scan"}, trusted=trusted))
    return exam.first, brain_in(exam, "scan", bool(heads), CPU)
