"""From a brain exam as the clinic has it to one as the models know it: stripped, aligned, rightly named."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
import torch

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.inference.side_by_side import side_by_side
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.alignment import are_aligned, find_transforms
from MultiModalSegLib.spatial.itk import matrix_of
from MultiModalSegLib.spatial.masked_scan import COARSE_MM, MaskedScan, on_zero
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.tasks.brain.extraction import brain_in, told_from_heads
from MultiModalSegLib.tasks.brain.recognition import check_sequences
from MultiModalSegLib.tasks.brain.skull import SMALLEST_BRAIN_ML

_WORKING_MM = 1.0
_MARGIN_VOXELS = 2
_SLAB_SHARE = 0.75  # of the largest brain that the exam shows


def strip_and_register(exam: Exam, device: torch.device, reporter: Reporter) -> Exam:
    """Resample each scan once, along the first one's axes, unless they are stripped and aligned already."""
    exam, heads = told_from_heads(exam)
    if heads:
        reporter.progress("Finding the brain", 0)
    each = side_by_side if len(exam.scans) > 1 and not heads else map  # the mask model takes every core
    found = each(lambda name: brain_in(exam, name, name in heads, device), exam.scans)
    brains = dict(zip(exam.scans, found, strict=True))
    exam = replace(exam, notes=(*exam.notes, *check_sequences(exam, brains), *_slab_notes(exam, brains)))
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


def _slab_notes(exam: Exam, brains: Mapping[str, MaskedScan]) -> Iterator[Note]:
    volumes_ml = {name: brain.ml for name, brain in brains.items()}
    for name, volume_ml in volumes_ml.items():
        if (share := volume_ml / max(volumes_ml.values())) < _SLAB_SHARE:
            effect = (
                "The result lies on it, so any tumour beyond it is missing from the labels and volumes."
                if exam.scans[name] is exam.first and not exam.on_one_grid
                else "The result is less reliable beyond it."
            )
            yield Note(
                f"{name} shows only about {share:.0%} of the brain. {effect}",
                code="slab",
                subject=name,
                level="warning",
            )


def _check_mask(exam: Exam, mask: np.ndarray, grid: Grid) -> None:
    source = next(iter(exam.sources.values()))
    require(mask.any(), f"The brain mask does not lie on {source}.", "Give that scan's mask.")
    if (volume_ml := np.count_nonzero(mask) * grid.voxel_ml) < SMALLEST_BRAIN_ML:
        exam.refuse(
            f"The brain mask covers only {volume_ml:.0f} ml of {source}, like a mask of a tumour.",
            "Give a mask of the whole brain; to limit the work, give a region of interest.",
            code="small-mask",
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
    """Average the sequences' brain masks, each where its scan reaches."""
    coarse = grid.rescaled(COARSE_MM)
    total = seen = np.zeros(coarse.shape_zyx, np.float32)
    for name, brain in brains.items():
        total = total + resampled(Volume(brain.share, brain.scan.grid), coarse, transforms[name]).voxels_zyx
        view = Volume(brain.scan.voxels_zyx != 0, brain.scan.grid)
        seen = seen + resampled(view, coarse, transforms[name]).voxels_zyx
    return resampled(Volume(total / seen.clip(1), coarse), grid).voxels_zyx > 0.5
