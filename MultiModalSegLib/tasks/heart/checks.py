"""Scans that a heart model cannot do, and results that no heart can have."""

import numpy as np

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.intensities import is_ct
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import ModelSpec

_THICKEST_MR_MM = 4.5
_ATRIA, _VENTRICLES, _ARTERIES = ("LA", "RA"), ("LV", "RV"), ("AA", "PA")
_LEAST_SHARE = 0.02  # of the blood, for each of those pairs; in the training hearts, 0.08 or more
_CHAMBER_ML = (1.0, 900.0)  # an infant's atrium, and beyond any dilated ventricle
_BLOOD_ML = (20.0, 1800.0)  # the training hearts hold up to 700
_LEAST_CONFIDENCE = 0.75


def check_scan(exam: Exam, spec: ModelSpec) -> None:
    ((name, scan),) = exam.scans.items()
    source, slice_mm = exam.sources[name], scan.grid.spacing_zyx_mm.max()
    if name == "mr" and is_ct(scan):
        exam.refuse(f"{source} is given as MR but looks like a CT.", "Give it as CT.", code="wrong-modality")
    if name == "ct" and not is_ct(scan) and (scan.voxels_zyx.min() >= 0 or scan.voxels_zyx.max() < 100):
        cause = f"{source} is given as CT but is not in Hounsfield units."
        exam.refuse(cause, "If it is an MR, give it as MR.", code="not-hounsfield")
    if name == "mr" and slice_mm > max(_THICKEST_MR_MM, 2 * max(spec.preprocessing.spacing_mm or [np.inf])):
        cause = f"{source} has {slice_mm:.1f} mm slices, like a cine stack."
        exam.refuse(cause, "Give a 3D whole-heart MR.", code="thick-slices")


def check_result(exam: Exam, probabilities: Probabilities, spec: ModelSpec) -> None:
    """Lenient enough for congenital disease, in which there may be one atrium and one ventricle."""
    if not spec.postprocessing.one_piece_each:
        return
    task, labels_zyx, voxel_ml = spec.task, probabilities.labels(), probabilities.grid.voxel_ml
    confidence = probabilities.values.amax(0).cpu().numpy()[labels_zyx > 0].mean() if labels_zyx.any() else 0
    source = next(iter(exam.sources.values()))
    ml = {
        name: np.count_nonzero(labels_zyx == task.values(name)[0]) * voxel_ml
        for name in _ATRIA + _VENTRICLES + _ARTERIES
    }
    found = ", ".join(f"{name} {volume:.0f} ml" for name, volume in ml.items())
    present = {name for name, volume in ml.items() if volume >= _CHAMBER_ML[0]}
    whole = "LA" in present and present & {*_VENTRICLES} and present & {*_ARTERIES}
    blood = sum(ml.values())
    if not whole or blood < _BLOOD_ML[0]:
        cause = f"No whole heart was found in {source} ({found})."
        exam.refuse(cause, "Give a scan that shows all of it.", code="no-heart")
    too_large = max(ml.values()) > _CHAMBER_ML[1] or blood > _BLOOD_ML[1]
    least_pair = min(ml[one] + ml[other] for one, other in (_ATRIA, _VENTRICLES, _ARTERIES))
    if too_large or least_pair < _LEAST_SHARE * blood or confidence < _LEAST_CONFIDENCE:
        cause = f"The result for {source} cannot be a heart ({found}; the model is {confidence:.0%} sure)."
        remedy = "Give a contrast-enhanced CT or a bright-blood 3D MR, with the right spacing in its header."
        exam.refuse(cause, remedy, code="implausible-heart")
