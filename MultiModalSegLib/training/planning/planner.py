"""Planning a recipe from the training cases and the device.

Nothing is timed here, so the same data on the same kind of device give the same plan.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import torch

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.data.intensities import is_air
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.inference.devices import fast_dtype

_GROWTH, _DEPTHS = (1, 1.5, 3, 4, 6), (1, 2, 2, 2, 2)
_FEWEST_STEPS = 1500  # with less time, smaller patches of coarser voxels learn more than fewer steps do
_SMALLEST_SIDE = 32
_WHOLE = 0.95  # a structure is one piece if that holds this share of it, in this share of the cases
_VOXELS_ACROSS_THINNEST = 2.5
_THICK = 2.5  # a slice at least this many times as thick as its pixels are wide
_SIDED = re.compile(r"left|right|(?<![a-z])([lr]|lt|rt|[lr][av]|li|re|links|rechts|gauche|droite?)(?![a-z])")


@dataclass(frozen=True)
class StructureShape:
    value: int
    thickness_mm: float
    leftward: float  # its centre's distance from the scan's, as a share of the scan's width
    largest_share: float  # of its voxels, in its largest piece
    smallest_ml: float | None  # of its pieces, leaving out specks


@dataclass(frozen=True)
class Intensities:
    darkest: float  # in the scan; `low` and `high` are within the labels. Outliers are left out of all.
    low: float
    high: float


@dataclass(frozen=True)
class CaseFacts:
    spacing_zyx_mm: tuple[float, ...]
    scan_zyx_mm: tuple[float, ...]
    foreground_zyx_mm: tuple[float, ...]
    labelled_zyx_mm: tuple[float, ...] | None
    shapes: tuple[StructureShape, ...]
    intensities: dict[str, Intensities]
    reading_seconds: float
    fingerprint: str = ""  # of the first scan
    labels_fingerprint: str = ""


@dataclass(frozen=True)
class Hardware:
    """What the hardware can do for the compact network, roughly."""

    voxels_per_second: float
    largest_side: int  # of a cubic patch
    usual_steps: int
    processes: int = 1


@dataclass(frozen=True)
class Constraints:
    """What the user or a parent model has settled already."""

    minutes: float | None = None  # for each fold
    spacing_mm: Sequence[float] | None = None
    patch: Sequence[int] | None = None
    size_multiple: int | None = None


def hardware_of(device: torch.device, processes: int) -> Hardware:
    if device.type == "cuda":
        gibibytes = torch.cuda.get_device_properties(device).total_memory / 2**30
        return Hardware(30e6, 160 if gibibytes > 20 else 128 if gibibytes > 7 else 96, 20_000, processes)
    if device.type == "mps":
        return Hardware(6e6, 96, 6000, processes)
    one_core = 1.6e6 if fast_dtype(device) == torch.bfloat16 else 0.8e6
    return Hardware(one_core * torch.get_num_threads() ** 0.75, 80, 3000, processes)


def plan(task: Task, cases: Sequence[CaseFacts], hardware: Hardware, given: Constraints) -> dict[str, Any]:
    """Return changes to the task's recipe, as a table. Built-in tasks keep their recipes' intensities."""
    cases = [case for case in cases if case.labelled_zyx_mm] or cases
    # For each process: the voxels that it gets through in the time, and its patches in a batch.
    voxels = given.minutes * 60 * 0.8 * hardware.voxels_per_second if given.minutes else None
    each = 2
    side = np.clip(np.cbrt(voxels / _FEWEST_STEPS / each) if voxels else np.inf, _SMALLEST_SIDE, None)
    side = min(side, hardware.largest_side)
    spacing_mm = np.array(given.spacing_mm) if given.spacing_mm else _spacing_mm(cases, side)
    cropped = np.median([np.prod(c.foreground_zyx_mm) / np.prod(c.scan_zyx_mm) for c in cases]) < 0.6
    shape = np.median([c.foreground_zyx_mm if cropped else c.scan_zyx_mm for c in cases], axis=0) / spacing_mm
    wanted = np.array(given.patch) if given.patch else _patch(shape, spacing_mm, side**3)
    levels = 5 if min(wanted) >= 96 else 4 if max(wanted) >= 44 else 3
    multiple = given.size_multiple or 2**levels
    patch = wanted if given.patch else np.maximum(np.rint(wanted / multiple), 1) * multiple
    if not given.patch:  # small scans leave room for more of them
        each = int(np.clip(each * side**3 // patch.prod(), each, 4))
    # Under a time limit the clock ends the run; the steps only leave room for a machine faster than thought.
    steps = max(round(2.5 * voxels / (each * patch.prod()), -2), 100) if voxels else hardware.usual_steps
    table: dict[str, Any] = {
        "network": {"arguments": {"growth": _GROWTH[:levels], "depths": _DEPTHS[:levels]}},
        "preprocessing": {"spacing_mm": spacing_mm.tolist()},
        "sampling": {"patch": patch.astype(int).tolist(), "batch": each * hardware.processes},
        "optimiser": {"steps": int(steps)},
    }
    if not is_builtin(task):
        scaling = {name: _normalisation(name, cases) for name in task.input_names}
        table["preprocessing"] |= {"crop_to_foreground": bool(cropped), "normalisation": scaling}
        table["sampling"]["flip_axes"] = [] if has_sides(task, cases) else ["x"]
    native_mm = np.median([case.spacing_zyx_mm for case in cases], axis=0)
    if native_mm.max() >= _THICK * spacing_mm.min():  # tilting would mix slices that lie far apart
        table["sampling"]["rotation_degrees"] = np.where(native_mm == native_mm.max(), 20, 0).tolist()
    return table


def planned_clean_up(shapes: Mapping[str, Sequence[StructureShape]]) -> dict[str, Any]:
    """Return the postprocessing that would leave the training labels, given by structure, as they are."""
    single = [
        name for name, own in shapes.items() if np.mean([s.largest_share > _WHOLE for s in own]) >= _WHOLE
    ]
    smallest = [shape.smallest_ml for own in shapes.values() for shape in own if shape.smallest_ml]
    smallest_ml = float(f"{min(smallest) / 4:.2g}") if smallest and len(single) < len(shapes) else 0.0
    return {"largest_piece": single, "smallest_ml": smallest_ml}


def has_sides(task: Task, cases: Sequence[CaseFacts]) -> bool:
    """Whether a mirror image would be labelled otherwise, going by the labels' names and places."""
    if any(_SIDED.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", s.title).lower()) for s in task.structures):
        return True
    offsets = defaultdict(list)
    for case in cases:
        for shape in case.shapes:
            offsets[shape.value, 0].append(shape.leftward)
        for one, other in combinations(case.shapes, 2):
            offsets[one.value, other.value].append(one.leftward - other.leftward)
    return any(abs(np.mean(np.sign(own) * (np.abs(own) > 0.03))) > 0.6 for own in offsets.values())


def _spacing_mm(cases: Sequence[CaseFacts], side: float) -> np.ndarray:
    """Coarse enough for a patch to span the labelled anatomy, if its thinnest structure allows."""
    native_mm = np.median([case.spacing_zyx_mm for case in cases], axis=0)
    thicknesses = defaultdict(list)
    for case in cases:
        for shape in case.shapes:
            thicknesses[shape.value].append(shape.thickness_mm)
    thinnest_mm = min((float(np.median(own)) for own in thicknesses.values()), default=0)
    labelled_mm = np.median([case.labelled_zyx_mm or case.scan_zyx_mm for case in cases], axis=0)
    wanted_mm = min(np.cbrt(labelled_mm.prod()) / side, thinnest_mm / _VOXELS_ACROSS_THINNEST)
    # The network's first layer halves each axis, so thick slices are split in two and none is lost in it.
    finest_mm = np.maximum(
        native_mm.min(), np.where(native_mm >= 2 * native_mm.min(), native_mm / 2, native_mm)
    )
    return np.array([float(f"{mm:.3g}") for mm in np.maximum(finest_mm, wanted_mm)])


def _patch(shape: np.ndarray, spacing_mm: np.ndarray, voxels: float) -> np.ndarray:
    """As near to a cube in millimetres as the scans' shape allows."""
    patch = np.maximum(shape, 8)
    while patch.prod() > voxels:
        patch[np.argmax(np.where(patch > 16, patch * spacing_mm, 0))] *= 0.98
    return patch


def _normalisation(name: str, cases: Sequence[CaseFacts]) -> dict[str, Any]:
    """CT has a fixed scale, so a window around the structures; other scans are scaled each by itself."""
    found = [case.intensities[name] for case in cases if name in case.intensities]
    darkest = [own.darkest for own in found]
    in_hounsfield = bool(found) and is_air(float(np.median(darkest)))
    if not found or not (in_hounsfield or re.search(r"(?<![a-z])c?cta?(?![a-z])", name.lower())):
        return {"method": "percentiles", "limits": [0.5, 99.8]}
    low, high = np.percentile([o.low for o in found], 10), np.percentile([o.high for o in found], 90)
    margin = max(0.25 * (high - low), 100 if in_hounsfield else 1e-3)
    # Never below what the training scans hold, or a copy that was clipped would fail on whole scans.
    limits = (max(low - margin, min(darkest)), high + margin)
    return {"method": "window", "limits": [float(f"{limit:.4g}") for limit in limits]}
