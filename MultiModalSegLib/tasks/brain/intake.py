"""From a brain exam as the clinic has it to one as the models know it: stripped, aligned, rightly named."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from MultiModalSegLib.data.declaration import declarations
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.intensities import is_ct
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.postprocessing import keep_one_piece_each
from MultiModalSegLib.inference.predictor import Work, predictor_for
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.spatial.alignment import are_aligned, find_transforms
from MultiModalSegLib.spatial.itk import matrix_of
from MultiModalSegLib.spatial.masked_scan import COARSE_MM, MaskedScan, on_zero
from MultiModalSegLib.spatial.resampling import coarsened, resampled
from MultiModalSegLib.spatial.tensors import resample
from MultiModalSegLib.tasks.brain.sequences import SEQUENCES, bundled_classifier, features, mistaken
from MultiModalSegLib.tasks.brain.skull import has_skull, stripped_under_haze

_WORKING_MM = 1.0
_SMALLEST_BRAIN_ML = 300
_LEAST_SURE_SHARE = 0.82  # of the mask: above 0.91 in training heads, below 0.74 in chests
_MARGIN_VOXELS = 2
_SLAB_SHARE = 0.75  # of the largest brain that the exam shows


def strip_and_register(exam: Exam, device: torch.device, reporter: Reporter) -> Exam:
    """Resample each scan once, along the first one's axes, unless they are stripped and aligned already."""
    exam, heads = _told_from_heads(exam)
    if heads:
        reporter.progress("Finding the brain", 0)
    brains = {name: _brain_in(exam, name, name in heads, device) for name in exam.scans}
    _check_sequences(exam, brains)
    if slabs := tuple(_slab_notes(exam, brains)):
        exam = replace(exam, notes=(*exam.notes, *slabs))
    if not heads and exam.mask is None and exam.on_one_grid and are_aligned(brains):
        return exam
    reporter.progress("Aligning the sequences", 0.4)
    transforms = find_transforms(exam, brains)
    grid = _working_grid(exam.first.grid, next(iter(brains.values())))
    if exam.mask:
        mask = resampled(Volume(exam.mask.voxels_zyx > 0, exam.mask.grid), grid).voxels_zyx > 0.5
        _check_mask(exam, mask, grid)
    else:
        mask = _agreed_mask(brains, transforms, grid)
    scans = {}
    for name, scan in exam.scans.items():
        scan = scan if name in heads else on_zero(scan)
        voxels = resampled(scan, grid, transforms[name]).voxels_zyx
        if name in heads or exam.mask:
            voxels *= mask
        else:  # interpolation leaves a dark rim around a stripped brain
            voxels *= (
                resampled(Volume(scan.voxels_zyx != 0, scan.grid), grid, transforms[name]).voxels_zyx > 0.5
            )
        scans[name] = Volume(voxels, grid)
    notes = []
    if heads:
        notes.append(f"The skull was removed with {'your mask' if exam.mask else 'the brain-mask model'}.")
    if len(scans) > 1:
        notes.append(f"The sequences were registered to {next(iter(scans))}.")
    matrices = {name: matrix_of(transform) for name, transform in transforms.items() if transform}
    return replace(
        exam,
        scans=scans,
        mask=Volume(mask, grid),
        transforms=matrices,
        notes=(*exam.notes, *map(Note, notes)),
    )


def _told_from_heads(exam: Exam) -> tuple[Exam, list[str]]:
    """The exam with a clean background around each stripped brain, and the names of the heads."""
    found = {
        name: None if is_ct(scan) else stripped_under_haze(scan)
        for name, scan in exam.scans.items()
        if has_skull(scan)
    }
    if cleared := {name: scan for name, scan in found.items() if scan}:
        note = f"Faint values around the stripped brain were set to 0 in {', '.join(cleared)}."
        exam = replace(exam, scans=exam.scans | cleared, notes=(*exam.notes, Note(note)))
    return exam, [name for name in found if name not in cleared]


def _brain_in(exam: Exam, name: str, is_head: bool, device: torch.device) -> MaskedScan:
    scan = exam.scans[name]
    if is_ct(scan):
        exam.refuse(f"{exam.sources[name]} looks like a CT, but the brain models take only MR.")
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
        brain = _found_by_model(coarsened(scan, COARSE_MM), device).trimmed()
        if (
            _volume_ml(brain) < _SMALLEST_BRAIN_ML
            or np.mean(brain.share[brain.mask] > 0.9) < _LEAST_SURE_SHARE
        ):
            exam.refuse(f"No brain was found in {exam.sources[name]}.", "Give an MR scan of the head.")
    require(brain.inner.any(), f"{exam.sources[name]} shows too little of a brain.", "Give the whole scan.")
    return brain


@torch.inference_mode()
def _found_by_model(head: Volume, device: torch.device) -> MaskedScan:
    model = find_model(declarations()["brain"].mask_model)
    exam = Exam({model.spec.task.input_names[0]: head}, head.grid, {})
    probabilities, _ = predictor_for(model).predict(exam, Work(OpenExam(exam), device, SILENT))
    keep_one_piece_each(probabilities)
    share = resample(probabilities.any_structure(), probabilities.grid, head.grid).cpu().numpy()
    if box := bounding_box(share > 0.5):  # a cyst or a necrotic core belongs to the brain
        inside = share[box] > 0.5
        share[box][ndimage.binary_fill_holes(inside) & ~inside] = 1
    return MaskedScan(head, share)


def _volume_ml(brain: MaskedScan) -> float:
    return np.count_nonzero(brain.mask) * brain.scan.grid.voxel_ml


def _check_sequences(exam: Exam, brains: Mapping[str, MaskedScan]) -> None:
    scores = {
        name: bundled_classifier().log_probabilities(features(brain))
        for name, brain in brains.items()
        if name in SEQUENCES and not exam.trusted and _volume_ml(brain) >= _SMALLEST_BRAIN_ML
    }
    if wrong := mistaken(scores):
        found = "; ".join(
            f"{exam.sources[name]} is given as {name} but looks like {seen}" for name, seen in wrong.items()
        )
        exam.refuse(f"{found}. {'Swap them' if len(wrong) > 1 else 'Give it as what it is'}.")


def _slab_notes(exam: Exam, brains: Mapping[str, MaskedScan]) -> Iterator[Note]:
    volumes_ml = {name: _volume_ml(brain) for name, brain in brains.items()}
    for name, volume_ml in volumes_ml.items():
        if (share := volume_ml / max(volumes_ml.values())) < _SLAB_SHARE:
            effect = (
                "The result lies on it, so any tumour beyond it is missing from the labels and volumes."
                if exam.scans[name] is exam.first and not exam.on_one_grid
                else "The result is less reliable beyond it."
            )
            yield Note(f"{name} shows only about {share:.0%} of the brain. {effect}")


def _check_mask(exam: Exam, mask: np.ndarray, grid: Grid) -> None:
    source = next(iter(exam.sources.values()))
    require(mask.any(), f"The brain mask does not lie on {source}.", "Give that scan's mask.")
    if (volume_ml := np.count_nonzero(mask) * grid.voxel_ml) < _SMALLEST_BRAIN_ML:
        exam.refuse(
            f"The brain mask covers only {volume_ml:.0f} ml of {source}, like a mask of a tumour.",
            "Give a mask of the whole brain; to limit the work, give a region of interest.",
        )


def _working_grid(first: Grid, brain: MaskedScan) -> Grid:
    """Around the brain, and no coarser than the models, so that a thick first scan blurs no other."""
    box = bounding_box(brain.mask, _MARGIN_VOXELS + 2)
    assert box
    corners = brain.scan.grid.to_lps_mm(np.array([(part.start - 0.5, part.stop - 0.5) for part in box]).T)
    return first.cropped(first.box_around(corners)).rescaled(_WORKING_MM)


def _agreed_mask(
    brains: Mapping[str, MaskedScan], transforms: Mapping[str, sitk.Transform | None], grid: Grid
) -> np.ndarray:
    """The mean opinion of the sequences that see each voxel."""
    coarse = grid.rescaled(COARSE_MM)
    total = seen = np.zeros(coarse.shape_zyx, np.float32)
    for name, brain in brains.items():
        total = total + resampled(Volume(brain.share, brain.scan.grid), coarse, transforms[name]).voxels_zyx
        view = Volume(brain.scan.voxels_zyx != 0, brain.scan.grid)
        seen = seen + resampled(view, coarse, transforms[name]).voxels_zyx
    return resampled(Volume(total / seen.clip(1), coarse), grid).voxels_zyx > 0.5
