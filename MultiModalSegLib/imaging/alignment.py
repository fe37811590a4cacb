"""Bringing the sequences of a brain exam into one space, and making sure that they are one person's."""

from collections.abc import Iterator, Mapping

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.imaging.coarse_brain import Brain
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.registration import agreement, register

# Measured on the training cases: sequences of one brain agree above 0.06 and those of two people below 0.05,
# and two people's outlines overlap less than one's own.
_SURE_AGREEMENT = 0.06
_LEAST_AGREEMENT = 0.035
_ONE_OUTLINE = 0.96


def outline_overlap(one: Brain, other: Brain) -> float:
    """The share of the smaller brain that lies in the other, on one grid; a sequence may cover only a slab."""
    return np.count_nonzero(one.mask & other.mask) / max(min(one.mask.sum(), other.mask.sum()), 1)


def are_aligned(brains: Mapping[str, Brain]) -> bool:
    """Stripped brains are if they share one outline, which is quick to see, or else if their insides agree."""
    first, *others = brains.values()
    placed = [first]
    for brain in (other.moved_onto(first, None) for other in others):
        one_outline = (first.mask & brain.mask).sum() > _ONE_OUTLINE * (first.mask | brain.mask).sum()
        if not one_outline and all(agreement(partner, brain) < _SURE_AGREEMENT for partner in placed):
            return False
        placed.append(brain)
    return True


def find_transforms(exam: Exam, brains: Mapping[str, Brain]) -> dict[str, sitk.Transform | None]:
    """For each sequence, the transform from the first one's space to its own; None where nothing moves."""
    (first_name, first), *others = brains.items()
    transforms: dict[str, sitk.Transform | None] = {first_name: None}
    placed = [first]
    for name, brain in others:
        trials = []
        for transform in _candidates(first, brain):
            moved = brain.moved_onto(first, transform)
            trials.append((max(agreement(partner, moved) for partner in placed), transform, moved))
            if trials[-1][0] >= _SURE_AGREEMENT:
                break
        score, transforms[name], moved = max(trials, key=lambda trial: trial[0])
        if score < (_LEAST_AGREEMENT if outline_overlap(first, moved) > _ONE_OUTLINE else _SURE_AGREEMENT):
            exam.refuse(
                f"{exam.sources[name]} cannot be registered to {exam.sources[first_name]}: they seem to show "
                "two different patients, or one is badly distorted. Check both, or leave one out."
            )
        placed.append(moved)
    return transforms


def _candidates(fixed: Brain, moving: Brain) -> Iterator[sitk.Transform]:
    """From where the headers put the scans, then from centre on centre, with the head nodded either way."""
    shift_mm = moving.centre_lps_mm - fixed.centre_lps_mm
    if np.linalg.norm(shift_mm) < 40:
        yield register(fixed, moving, np.zeros(3), 0)
    for pitch_degrees in (0, 20, -20):
        yield register(fixed, moving, shift_mm, pitch_degrees)
