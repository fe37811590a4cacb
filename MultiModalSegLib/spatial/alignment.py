"""Bringing the scans of an exam into one space, and making sure that they are one person's."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import SimpleITK as sitk

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.registration import agreement, register

# On 16 training cases cut into 5.5 mm slices, sequences of one brain agreed above 0.07, and those of two
# people below 0.02.
_SURE_AGREEMENT = 0.06
LEAST_AGREEMENT = 0.035
_ONE_OUTLINE = 0.96


def are_aligned(scans: Mapping[str, MaskedScan]) -> bool:
    """Masked scans are aligned if they share one outline, which is quick to see, or their insides agree."""
    first, *others = scans.values()
    placed = [first]
    for scan in (other.moved_onto(first, None) for other in others):
        one_outline = (first.mask & scan.mask).sum() > _ONE_OUTLINE * (first.mask | scan.mask).sum()
        if not one_outline and _best_agreement(placed, scan) < _SURE_AGREEMENT:
            return False
        placed.append(scan)
    return True


def find_transforms(exam: Exam, scans: Mapping[str, MaskedScan]) -> dict[str, sitk.Transform | None]:
    """For each sequence, the transform from the first one's space to its own; None where nothing moves."""
    (first_name, first), *others = scans.items()
    transforms: dict[str, sitk.Transform | None] = {first_name: None}
    placed, doubtful = [first], {}
    for name, scan in others:
        unmoved = scan.moved_onto(first, None)  # registration must do better than the headers
        trials: list[tuple[float, sitk.Transform | None, MaskedScan]] = [
            (agreement(first, unmoved), None, unmoved)
        ]
        for transform in registrations(first, scan):
            moved = scan.moved_onto(first, transform)
            trials.append((agreement(first, moved), transform, moved))
            _, transforms[name], moved = max(trials, key=lambda trial: trial[0])
            if (score := _best_agreement(placed, moved)) >= _SURE_AGREEMENT:
                break
        if score >= LEAST_AGREEMENT:
            placed.append(moved)
        else:
            doubtful[name] = moved
    for name, moved in doubtful.items():  # a later sequence may be the one that it resembles
        if _best_agreement(placed, moved) < LEAST_AGREEMENT:
            exam.refuse(
                f"{exam.sources[name]} cannot be registered to {exam.sources[first_name]}: they seem to "
                "show two different patients, or one is badly distorted.",
                "Check both, or leave one out.",
                code="unregistered",
                name=name,
            )
    return transforms


def _best_agreement(placed: Sequence[MaskedScan], scan: MaskedScan) -> float:
    """Return the best agreement with any placed scan, stopping at one that is sure."""
    best = 0.0
    for partner in reversed(placed):
        best = max(best, agreement(partner, scan))
        if best >= _SURE_AGREEMENT:
            break
    return best


def registrations(fixed: MaskedScan, moving: MaskedScan) -> Iterator[sitk.Transform]:
    """From where the headers put the scans, then from centre on centre, with the head nodded either way."""
    shift_mm = moving.centre_lps_mm - fixed.centre_lps_mm
    if np.linalg.norm(shift_mm) < 40:
        yield register(fixed, moving, np.zeros(3), 0)
    for pitch_degrees in (0, 20, -20):
        yield register(fixed, moving, shift_mm, pitch_degrees)
