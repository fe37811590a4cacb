"""Scans that a heart model cannot do, and results that no heart can have."""

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.data.exam import Exam, holds_air
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import ModelSpec

_SAMPLE_MM = 3.0
_CLIPPED_FAT_SHARE = 0.06  # in the training sets: above 0.17 for CT clipped at 0 HU, below 0.02 for MR
_THICKEST_MR_SLICE_MM = 4.5
_ATRIA, _VENTRICLES, _ARTERIES = ("LA", "RA"), ("LV", "RV"), ("AA", "PA")
_LEAST_SHARE = 0.02  # of the blood, for each of those pairs; in the training hearts, 0.08 or more
_CHAMBER_ML = (1.0, 900.0)  # an infant's atrium, and beyond any dilated ventricle
_BLOOD_ML = (20.0, 1800.0)  # the training hearts hold up to 700
_LEAST_CONFIDENCE = 0.75


def check_scan(exam: Exam, spec: ModelSpec) -> None:
    model_slice_mm = max(spec.preprocessing.spacing_mm or (np.inf,))
    ((name, scan),) = exam.scans.items()
    source, slice_mm = exam.sources[name], scan.grid.spacing_zyx_mm.max()
    strides = np.maximum(_SAMPLE_MM / scan.grid.spacing_zyx_mm, 1).astype(int)
    sample = np.ascontiguousarray(scan.voxels_zyx[tuple(slice(None, None, stride) for stride in strides)])
    is_ct = _looks_like_ct(sample)
    if name == "mr" and is_ct:
        exam.refuse(
            f"{source} is given as MR but looks like a CT, or is masked.", "Give it as CT, or unmasked."
        )
    if name == "ct" and not is_ct and (sample.min() >= 0 or sample.max() < 100):
        exam.refuse(
            f"{source} is given as CT but is not in Hounsfield units.", "If it is an MR, give it as MR."
        )
    if name == "mr" and slice_mm > max(_THICKEST_MR_SLICE_MM, 2 * model_slice_mm):
        exam.refuse(f"{source} has {slice_mm:.1f} mm slices, like a cine stack.", "Give a 3D whole-heart MR.")


def _looks_like_ct(sample: np.ndarray) -> bool:
    """It holds air; or, clipped at 0 HU, its fat is exactly 0 beside bright tissue, where MR has noise."""
    if sample.min() != 0:
        return holds_air(sample)
    beside_bright = ndimage.maximum_filter(sample > np.percentile(sample, 90), 5)
    return bool(beside_bright.any() and np.mean(sample[beside_bright] == 0) > _CLIPPED_FAT_SHARE)


def check_result(exam: Exam, probabilities: Probabilities, spec: ModelSpec) -> None:
    """Lenient enough for congenital disease, in which there may be one atrium and one ventricle."""
    if not spec.postprocessing.one_piece_each:
        return
    task, labels_zyx, voxel_ml = spec.task, probabilities.labels(), probabilities.grid.voxel_ml
    found_zyx = torch.from_numpy(labels_zyx > 0)
    confidence = probabilities.values.amax(0)[found_zyx].mean().item() if labels_zyx.any() else 0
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
        exam.refuse(f"No whole heart was found in {source} ({found}).", "Give a scan that shows all of it.")
    too_large = max(ml.values()) > _CHAMBER_ML[1] or blood > _BLOOD_ML[1]
    least_pair = min(ml[one] + ml[other] for one, other in (_ATRIA, _VENTRICLES, _ARTERIES))
    if too_large or least_pair < _LEAST_SHARE * blood or confidence < _LEAST_CONFIDENCE:
        exam.refuse(
            f"The result for {source} cannot be a heart ({found}; the model is {confidence:.0%} sure).",
            "Give a contrast-enhanced CT or a bright-blood 3D MR, with the right spacing in its header.",
        )
