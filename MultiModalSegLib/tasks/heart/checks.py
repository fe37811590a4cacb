"""Scans that a heart model cannot segment, told before it runs, and the choice of the check after it."""

from typing import TYPE_CHECKING

import numpy as np

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.intensities import could_be_ct, is_ct
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.models.spec import ModelSpec

if TYPE_CHECKING:
    from MultiModalSegLib.inference.probabilities import Probabilities
    from MultiModalSegLib.tasks.heart.plausibility import Predict

_THICKEST_MR_MM = 4.5
_THICK = 3  # times the pixels' width, which counts in a stack as short as a child's
_MOST_THIN_SLICES = 24
_INTERCEPT_HU = 1024


def is_stack(input_name: str, spacing_zyx_mm: tuple[float, ...], shape_zyx: tuple[int, ...]) -> bool:
    """Whether a scan is MR in thick slices, as cine is, and not a 3D one."""
    slice_mm, slices = max(zip(spacing_zyx_mm, shape_zyx, strict=True))
    is_short = slices <= _MOST_THIN_SLICES and slice_mm >= _THICK * min(spacing_zyx_mm)
    return input_name == "mr" and bool(slice_mm > _THICKEST_MR_MM or is_short)


def check_scan(exam: Exam, spec: ModelSpec) -> None:
    """Refuse the wrong modality, a CT that is not in Hounsfield units, and slices unlike the model's."""
    if exam.trusted:
        return
    ((name, scan),) = exam.scans.items()
    source, slice_mm = exam.sources[name], scan.grid.spacing_zyx_mm.max()
    stack = is_stack(name, tuple(scan.grid.spacing_zyx_mm), scan.grid.shape_zyx)
    if name == "ct":
        if needs_hounsfield(spec):
            _check_hounsfield(exam)
    elif is_ct(scan):
        exam.refuse(f"{source} is given as MR but looks like a CT.", "Give it as CT.", code="wrong-modality")
    elif spec.preprocessing.in_plane_mm and not stack:
        cause = f"{source} has {slice_mm:.1f} mm slices, like a 3D scan, but the model is for cine stacks."
        exam.refuse(cause, "Use the model heart, or mend the spacing in the header.", code="thin-slices")
    elif stack and slice_mm > 2 * max(spec.preprocessing.spacing_mm or [np.inf]):
        cause = f"{source} has {slice_mm:.1f} mm slices, like a cine stack, but the model is for 3D scans."
        exam.refuse(cause, "Use the model heart-cine, or give a 3D whole-heart MR.", code="thick-slices")


def check_result(
    exam: Exam, probabilities: "Probabilities", spec: ModelSpec, region: Grid | None, predict: "Predict"
) -> None:
    """The checks are imported late, since they need torch."""
    ((name, scan),) = exam.scans.items()
    known = known_structures(spec) or set(spec.outputs.names(spec.task)) & set(spec.task.structure_names)
    is_for_short_axis = {"LV", "MYO"} <= known <= {"LV", "MYO", "RV"}
    if is_for_short_axis and is_stack(name, tuple(scan.grid.spacing_zyx_mm), scan.grid.shape_zyx):
        from MultiModalSegLib.tasks.heart import short_axis

        short_axis.check_result(exam, probabilities, region, "RV" in known)
    else:
        from MultiModalSegLib.tasks.heart import plausibility

        plausibility.check_result(exam, probabilities, spec, region, predict)


def known_structures(spec: ModelSpec) -> set[str]:
    """Those that the model's card shows it to have learnt. One trained on partial labels lacks some."""
    scored = {score.structure for score in spec.card.scores if score.dice > 0.3}
    return scored & set(spec.task.structure_names)


def needs_hounsfield(spec: ModelSpec) -> bool:
    """A model that scales each scan by its own values takes any units."""
    if spec.nnunet:
        return any(channel.scheme == "CTNormalization" for channel in spec.nnunet.channels)
    return spec.preprocessing.normalisation_of("ct").method == "window"


def _check_hounsfield(exam: Exam) -> None:
    voxels, remedy = (
        exam.first.sampled(3.0).voxels_zyx,
        "Convert it from its DICOM files again, or give those.",
    )
    low, high = float(voxels.min()), float(voxels.max())
    if _lacks_intercept(voxels):
        cause = f"its soft tissue lies near {_INTERCEPT_HU}, so it was stored without its rescale intercept"
        remedy = f"Subtract {_INTERCEPT_HU} from its values, or give its DICOM files."
    elif low >= 0 and 100 < high <= 255:
        cause = "its values lie between 0 and 255, as in an 8-bit picture of one window"
    elif high < 100:
        cause = f"its values run only from {low:.3g} to {high:.3g}, so it was rescaled"
    elif low >= 0 and not could_be_ct(exam.first):
        cause, remedy = "it shows neither air nor fat", f"If it is an MR, give it as MR. {remedy}"
    else:
        return
    cause = f"{exam.sources['ct']} is given as CT but is not in Hounsfield units: {cause}."
    exam.refuse(cause, remedy, code="not-hounsfield")


def _lacks_intercept(voxels: np.ndarray) -> bool:
    """Fat and muscle crowd into a narrow band, well apart from the lungs. An MR has no such gap."""
    between, _, soft = np.histogram(voxels, _INTERCEPT_HU + np.array([-600, -250, -200, 150]))[0]
    return bool(soft > 0.1 * voxels.size and soft > 2 * between)
