"""One check of a heart's result, which names the likely cause of a bad one.

A result that fits the anatomy of labelled hearts passes at once. Any other may be a rare heart or a wrong
one, since a network paints a half-normal heart even on a mirrored scan. So the same models look again at a
small copy of the scan, with each likely mistake undone. If they then find a usual heart, that was it.
"""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import ModelSpec
from MultiModalSegLib.spatial.grids import covering_box
from MultiModalSegLib.spatial.resampling import coarsened, labels_on, resampled
from MultiModalSegLib.tasks.heart.anatomy import VALUES, Heart, measured, populations
from MultiModalSegLib.tasks.heart.checks import known_structures, needs_hounsfield

if TYPE_CHECKING:
    from MultiModalSegLib.tasks.heart.mistakes import Mistake

Predict = Callable[[Exam], Probabilities]

# Misfits, as `Population.misfit` gives them. The figures are those of the training cases' results.
_USUAL = 1.6  # sound adults stay under 1.5, and wrong results lie over 1.9
_CUT_WEIGHT = 1.35  # cut hearts vary so much that a wrong result fits them more easily
_LEAST_GAIN = 0.4  # that undoing a mistake must bring
_NEARLY_USUAL = 1.9  # will do for a second look that gains twice as much, unless the heart may be a rare one
_RARE = 1.5  # among hearts with congenital disease
# No right result lay over 1.8. MR has more room, since children's are often segmented poorly.
_IMPLAUSIBLE = {"ct": 1.9, "mr": 2.5}
_SIZES = (0.025, 3.2)  # of the usual volume: less than a newborn's heart, and more than a dilated one
_LEAST_AGREEMENT = 0.8  # mean Dice
_LEAST_BLOOD_HU = 100  # blood is about 45 HU without contrast agent, and over 200 HU with it
_SMALLEST_FIELD_ML = 300
_AROUND_REGION_MM = 110
_HEART_MM, _CHEST_MM = 170, 360  # the width of a second look
_NO_CONTRAST = "no-contrast", "seems to have no contrast agent: its blood is no brighter than muscle"
_REMEDIES = {
    "orientation": "Mend the directions in its header, or give its DICOM files. "
    "A heart that truly lies on the right looks the same, and can be forced through.",
    "spacing": "Mend the spacing in its header, or give its DICOM files.",
    "no-contrast": "Give a contrast-enhanced CT.",
    "no-heart": "Give a contrast-enhanced CT or a bright-blood 3D MR of the heart, with a true header.",
    "implausible-heart": "Check the scan's contrast, and the directions and spacing in its header.",
}


class _Look(NamedTuple):
    """What the models found with a mistake undone."""

    mistake: "Mistake"
    heart: Heart
    misfit: float
    agreement: float  # mean Dice against the first result


def check_result(
    exam: Exam, probabilities: Probabilities, spec: ModelSpec, region: Grid | None, predict: Predict
) -> None:
    """Refuse a result that is likely to be wrong. `predict` runs the same models on another exam."""
    ((name, scan),) = exam.scans.items()
    # A model that is not told to find one organ may be for phantoms or small animals, whose scans are tiny.
    is_tiny = scan.voxels_zyx.size * scan.grid.voxel_ml < _SMALLEST_FIELD_ML
    if exam.trusted or (is_tiny and not spec.postprocessing.one_piece_each):
        return

    def labels_of(scan: Volume) -> Volume:
        return _labels(predict(Exam({name: scan}, scan.grid, exam.sources, trusted=True)), spec)

    labels, known = _labels(probabilities, spec), known_structures(spec)
    heart = _measured(labels, known)
    if region and (heart.is_cut or _misfit(heart) > _USUAL):  # so the heart around the region is judged
        margin = np.ceil(_AROUND_REGION_MM / region.spacing_zyx_mm).max().astype(int)
        labels = labels_of(scan.cropped(covering_box(region, scan.grid, margin)))
        heart = _measured(labels, known)
    if _size(heart) > _SIZES[1]:
        fault = "spacing", "seems to have too large a spacing in its header: no heart is so large"
    elif _misfit(heart) <= _USUAL:
        return
    elif (is_dark := name == "ct" and needs_hounsfield(spec) and _is_dark(scan, labels)) and _is_found(heart):
        fault = _NO_CONTRAST
    elif mistake := _mistake_in(scan, labels, heart, labels_of, _IMPLAUSIBLE[name]):
        fault = mistake.code, f"seems to {mistake.cause}: only with that undone is a usual heart found"
    elif not _is_found(heart):
        fault = _NO_CONTRAST if is_dark else ("no-heart", "shows no heart that the model can find")
    elif _least_misfit(measured(labels, known or heart.ml)) > _IMPLAUSIBLE[name]:
        fault = "implausible-heart", "gives a result whose parts do not go together as a heart's do"
    else:
        return
    code, cause = fault
    volumes = ", ".join(f"{structure} {ml:.0f} ml" for structure, ml in heart.ml.items() if ml >= 0.5)
    found = f" As it stands, it gives {volumes}." if volumes else ""
    exam.refuse(f"{exam.sources[name]} {cause}.{found}", _REMEDIES[code], code=code)


def _labels(probabilities: Probabilities, spec: ModelSpec) -> Volume:
    """The largest piece of each structure, even for a model whose clean-up leaves strays."""
    labels = probabilities.labels()
    if not spec.postprocessing.one_piece_each:
        for value, box in enumerate(ndimage.find_objects(labels), start=1):
            if box:
                pieces, _ = ndimage.label(labels[box] == value)
                labels[box][(pieces > 0) & (pieces != np.bincount(pieces[pieces > 0]).argmax())] = 0
    return Volume(labels, probabilities.grid)


def _measured(labels: Volume, known: Collection[str]) -> Heart:
    """A missing structure counts against the result only if the model is known to have learnt it."""
    heart = measured(labels, VALUES)
    structures = {*known, *heart.centres_zyx_mm}
    return heart if structures == set(VALUES) else measured(labels, structures)


def _size(heart: Heart) -> float:
    return sum(heart.ml.values()) / max(sum(populations()["usual"].ml[name] for name in heart.ml), 1)


def _is_found(heart: Heart) -> bool:
    return _size(heart) >= _SIZES[0] and len(heart.centres_zyx_mm) >= min(len(heart.ml) / 2, 3)


def _misfit(heart: Heart) -> float:
    """How unlike a usual heart it is, whole or cut off."""
    if not _is_found(heart):
        return np.inf
    as_cut = _CUT_WEIGHT * populations()["cut"].misfit(heart) if heart.is_cut else np.inf
    return min(populations()["usual"].misfit(heart), as_cut)


def _least_misfit(heart: Heart) -> float:
    return min(own.misfit(heart) for name, own in populations().items() if name != "cut" or heart.is_cut)


def _is_dark(scan: Volume, labels: Volume) -> bool:
    """Whether what was taken for blood lacks contrast agent."""
    sample = labels.sampled(4.0)
    blood = resampled(scan, sample.grid).voxels_zyx[~np.isin(sample.voxels_zyx, (0, VALUES["MYO"]))]
    return bool(blood.size * sample.grid.voxel_ml > 2 and np.percentile(blood, 75) < _LEAST_BLOOD_HU)


def _mistake_in(
    scan: Volume, labels: Volume, heart: Heart, labels_of: Callable[[Volume], Volume], implausible: float
) -> "Mistake | None":
    """The first mistake without which a usual heart is found, unless that is the heart found already."""
    # These are slow to load, and a usual heart never comes here.
    from MultiModalSegLib.evaluation.metrics import dice
    from MultiModalSegLib.tasks.heart import mistakes

    to_beat = _misfit(heart) - _LEAST_GAIN
    wanted, groups = min(_USUAL, to_beat), [list(mistakes.common_mistakes(heart))]
    is_rare = len(heart.centres_zyx_mm) >= max(len(heart.ml) - 2, 1) and _least_misfit(heart) <= _RARE
    if is_rare:
        width_mm = _HEART_MM  # it is most likely a rare heart, which must not be kept waiting
        if _size(heart) > 1:
            groups[0] += mistakes.wrong_spacings()
    else:
        width_mm = _CHEST_MM  # what was found need not even lie on the heart
        wanted = max(wanted, min(_NEARLY_USUAL, to_beat - _LEAST_GAIN))
        groups.append([*mistakes.simple_turns(), *mistakes.wrong_spacings()])
        if _is_found(heart) and _least_misfit(heart) <= implausible:  # any other is refused in any case
            groups.append(list(mistakes.other_axis_orders()))
    if scan.grid.spacing_zyx_mm.min() < 1:  # averaged, so that a coarse view is no noisier than the scan
        scan = coarsened(scan, 1.5)

    def look(mistake: "Mistake", coarse: bool) -> _Look:
        view, before = mistakes.view_without(mistake, scan, labels, width_mm, coarse)
        after = labels_of(view)
        now = labels_on(after, view.grid)
        dices = [dice(before == value, now == value) for value in np.unique(now)[1:]]
        found = measured(after, heart.ml or VALUES)
        return _Look(mistake, found, _misfit(found), float(np.mean(dices or [0])))

    for group in groups:
        looks = []
        for mistake in group:
            looks.append(look(mistake, coarse=True))
            if looks[-1].misfit <= wanted:
                break
        best = min(looks, key=lambda one: one.misfit)
        if wanted < best.misfit < to_beat:  # a small heart loses its thin parts in a coarse view
            best = look(best.mistake, coarse=False)
            tilted = None if is_rare else mistakes.with_tilt(best.mistake.undo_zyx, best.heart)
            if best.misfit > wanted and tilted and best.mistake.code == "orientation":
                best = look(tilted, coarse=False)
        if best.misfit <= wanted:
            is_same = best.agreement >= _LEAST_AGREEMENT and best.mistake.code == "orientation"
            return None if is_same else best.mistake
    return None
