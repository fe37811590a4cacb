"""Whether a result on a stack of thick slices is that of a heart in short axis.

A stack's header often has arbitrary axes, so the view is told from the result. In short axis the left
ventricle is a round ring, slice after slice. In any other view it is long or open, and the model is unsure.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.inference.probabilities import Probabilities

_LEAST_RINGS = 2
_LEAST_RING_SHARE = 0.5  # of the left ventricle with its wall
_LEAST_CLOSED = 0.9  # of the cavity's outline
_MOST_ELONGATION = 1.35
_LEAST_CONFIDENCE = 0.85
_LEAST_RIGHT_SHARE = 0.02  # a ring with nothing beside it is more likely a cyst, an eye or a tumour
_SMALLEST_ML = 10


@dataclass(frozen=True)
class Ventricle:
    """How like a left ventricle in short axis a result is."""

    ml: float = 0  # with its wall
    rings: int = 0  # the slices in which it is round, and the wall closes around the cavity
    ring_share: float = 0  # of the volume
    confidence: float = 0  # the mean probability of the labels
    right_share: float = 1  # the right ventricle's volume as a share of `ml`

    @property
    def is_found(self) -> bool:
        return self.ml >= _SMALLEST_ML

    @property
    def is_short_axis(self) -> bool:
        is_ringed = self.rings >= _LEAST_RINGS and self.ring_share >= _LEAST_RING_SHARE
        is_sure = self.confidence >= _LEAST_CONFIDENCE and self.right_share >= _LEAST_RIGHT_SHARE
        return self.is_found and is_ringed and is_sure


def check_result(exam: Exam, probabilities: Probabilities, region: Grid | None, knows_right: bool) -> None:
    if exam.trusted:
        return
    ventricle, source = left_ventricle(probabilities), next(iter(exam.sources.values()))
    if (ventricle if knows_right and not region else replace(ventricle, right_share=1)).is_short_axis:
        return
    remedy = "Give the short-axis cine stack, from base to apex, with a true spacing in its header."
    if region:
        remedy = f"Widen the region of interest to the whole heart. {remedy}"
    if not ventricle.is_found:
        exam.refuse(f"{source} has thick slices, and shows no heart in short axis.", remedy, code="no-heart")
    exam.refuse(
        f"{source} has thick slices, but is no short-axis stack: the left ventricle is not a ring in them, "
        "as in a long-axis view, a localiser or another part of the body.",
        remedy,
        code="not-short-axis",
    )


def left_ventricle(probabilities: Probabilities) -> Ventricle:
    labels, task = probabilities.labels(), probabilities.task
    cavity_value, wall_value = task.values("LV")[0], task.values("MYO")[0]
    whole = (labels == cavity_value) | (labels == wall_value)
    if not whole.any():
        return Ventricle()
    confidence = float(probabilities.values.amax(0).cpu().numpy()[whole].mean())
    stack = Volume(labels, probabilities.grid).cropped(bounding_box(whole, margin=1)).thick_axis_first()
    areas, rings = [], []
    for plane in stack.voxels_zyx:
        cavity, wall = plane == cavity_value, plane == wall_value
        areas.append(np.count_nonzero(cavity | wall))
        rings.append(_is_ring(cavity, wall, stack.grid.spacing_zyx_mm[1:]))
    ring_share = float(np.dot(areas, rings) / sum(areas))
    right_share = np.count_nonzero(labels == task.values("RV")[0]) / sum(areas)
    return Ventricle(sum(areas) * stack.grid.voxel_ml, sum(rings), ring_share, confidence, right_share)


def _is_ring(cavity: np.ndarray, wall: np.ndarray, pixel_mm: np.ndarray) -> bool:
    outline = ndimage.binary_dilation(cavity) & ~cavity
    if not outline.any() or wall[outline].mean() < _LEAST_CLOSED:
        return False
    short, long = np.linalg.eigvalsh(np.cov((np.argwhere(cavity | wall) * pixel_mm).T))
    return bool(long <= _MOST_ELONGATION**2 * short)
