"""Volumes over the phases of a scan, and a heart's function from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.measures.body import Body
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.messages import Note

SliceVolumes = Mapping[str, np.ndarray]  # of one phase: by structure, the ml in each of the grid's slices

_FEWEST_PHASES = 8
_MOST_OPEN = 0.5  # of the stroke volume, between the last phase and the first
# These are set on the experts' labels of 64 ACDC patients; docs/cine.md gives the counts.
_WIDEST_APEX = 0.45  # of the ventricle's widest slice
_WIDEST_BASE = (0.5, 0.7)  # the same, for the first ventricle and for the others
_MOST_SWING = 0.3  # of the wall's mean volume


@dataclass(frozen=True)
class Ventricle:
    structure: str
    edv_ml: float
    esv_ml: float
    sv_ml: float
    ef_percent: float
    ed_phase: int  # counted from 1
    es_phase: int


@dataclass(frozen=True)
class Function:
    """A task that declares no ventricles has only the curves."""

    curves_ml: dict[str, tuple[float, ...]]  # by structure, its volume in each phase
    ventricles: tuple[Ventricle, ...]
    phase: int  # the one that stands for all, counted from 1: end-diastole, or else the fullest
    mass_g: float | None  # of the wall, in that phase
    notes: tuple[Note, ...]

    @property
    def phases(self) -> int:
        return max(map(len, self.curves_ml.values()), default=0)


def slice_volumes(labels: Volume, structures: Sequence[Structure]) -> SliceVolumes:
    """All that `function_of` needs of one phase, so that after an edit only that phase is measured."""
    axis, box = labels.grid.slice_axis, bounding_box(labels.voxels_zyx) or (slice(0, 1),) * 3
    slices = np.moveaxis(labels.voxels_zyx[box], axis, 0)
    volumes = {one.name: np.zeros(labels.grid.shape_zyx[axis]) for one in structures}
    for one in structures:
        volumes[one.name][box[axis]] = np.count_nonzero(slices == one.value, (1, 2)) * labels.grid.voxel_ml
    return volumes


def fullness(phase: SliceVolumes, task: Task) -> tuple[float, float]:
    """Greatest in the phase that stands for all."""
    leading = sum(phase[name].sum() for name in declaration_of(task).measures.ventricles[:1] if name in phase)
    return float(leading), float(sum(volumes.sum() for volumes in phase.values()))


def has_base_and_apex(grid: Grid, task: Task) -> bool:
    """Whether the grid is a stack of thick slices through ventricles, whose ends `function_of` judges."""
    declared = declaration_of(task)
    is_stack = any(declared.is_stack(name, grid.spacing_zyx_mm, grid.shape_zyx) for name in task.input_names)
    return bool(declared.measures.ventricles) and is_stack


def function_of(phases: Sequence[SliceVolumes], grid: Grid, task: Task) -> Function:
    """Each ventricle's end-diastole and end-systole are the phases of its largest and smallest volume."""
    declared = declaration_of(task).measures
    curves = {name: np.array([phase[name].sum() for phase in phases]) for name in phases[0]}
    shown = max(range(len(phases)), key=lambda index: fullness(phases[index], task))
    found = [name for name in declared.ventricles if name in curves and curves[name].any()]
    beating = [name for name in found if np.count_nonzero(curves[name]) > 1]
    ventricles = tuple(_ventricle(name, curves[name], shown) for name in beating)
    notes = [note for name in found for note in _gaps(name, curves[name], task)]
    if ventricles:
        notes += _sampling(ventricles[0], curves[ventricles[0].structure])
    if ventricles and has_base_and_apex(grid, task):
        notes += _coverage(ventricles, phases)
    mass_g = None
    if declared.wall in curves and curves[declared.wall].any():
        mass_g = float(curves[declared.wall][shown]) * declared.density_g_per_ml[declared.wall]
        notes += _swing(declared.wall, curves[declared.wall], task)
    listed = {name: tuple(curve.tolist()) for name, curve in curves.items()}
    return Function(listed, ventricles, shown + 1, mass_g, tuple(notes))


def with_function(
    measures: Sequence[Measure], function: Function | None, body: Body | None
) -> tuple[Measure, ...]:
    """`measures` are of `function.phase`. Each structure gains its curve, and each ventricle one more row."""
    if function is None:
        return tuple(measures)
    curves, titles = function.curves_ml, {row.structure: row.title for row in measures}
    rows = [
        replace(row, phase=function.phase, curve_ml=None if row.lesion else curves.get(row.structure))
        for row in measures
    ]
    for one in function.ventricles:
        row = Measure(title=titles[one.structure], lesion=None, volume_ml=one.edv_ml, **vars(one))
        if body:
            edv, esv, sv = (ml / body.surface_m2 for ml in (one.edv_ml, one.esv_ml, one.sv_ml))
            row = replace(row, edv_ml_per_m2=edv, esv_ml_per_m2=esv, sv_ml_per_m2=sv)
        rows.append(row)
    return tuple(rows)


def _ventricle(name: str, curve_ml: np.ndarray, shown: int) -> Ventricle:
    """A phase without the ventricle is unlabelled: no ventricle empties wholly. `shown` wins a tie."""
    diastole = shown if curve_ml[shown] == curve_ml.max() else int(curve_ml.argmax())
    systole = int(np.where(curve_ml > 0, curve_ml, np.inf).argmin())
    edv_ml, esv_ml = float(curve_ml[diastole]), float(curve_ml[systole])
    return Ventricle(
        name, edv_ml, esv_ml, edv_ml - esv_ml, 100 * (1 - esv_ml / edv_ml), diastole + 1, systole + 1
    )


def _warning(cause: str, remedy: str, code: str, subject: str) -> Note:
    return Note(cause, remedy, code, subject, level="warning")


def _gaps(name: str, curve_ml: np.ndarray, task: Task) -> Iterator[Note]:
    if (labelled := np.count_nonzero(curve_ml)) < len(curve_ml):
        result = "its function is taken from these alone" if labelled > 1 else "it has no ejection fraction"
        cause = (
            f"{task.title_of(name)} is labelled in only {labelled} of {len(curve_ml)} phases, so {result}."
        )
        yield _warning(cause, "Look at the others.", "unlabelled-phases", name)


def _sampling(ventricle: Ventricle, curve_ml: np.ndarray) -> Iterator[Note]:
    if len(curve_ml) < _FEWEST_PHASES:
        cause = (
            f"There are only {len(curve_ml)} phases, so the ejection fraction is too low unless they include "
            "end-diastole and end-systole."
        )
        yield Note(cause, code="few-phases")
    elif curve_ml.all() and abs(curve_ml[-1] - curve_ml[0]) > _MOST_OPEN * ventricle.sv_ml:
        cause = (
            f"The volume curve of {ventricle.structure} ends far from where it starts, so the phases seem to "
            "cover only part of the heartbeat, and the ejection fraction may be too low."
        )
        yield _warning(cause, "", "part-of-cycle", ventricle.structure)


def _coverage(ventricles: Sequence[Ventricle], phases: Sequence[SliceVolumes]) -> Iterator[Note]:
    """The valves move towards the apex in systole, so ventricles leave the basal slice of a whole stack."""
    name = ventricles[0].structure
    diastole = phases[ventricles[0].ed_phase - 1][name]
    base, apex = _base_and_apex(diastole)
    systoles = [phases[one.es_phase - 1][one.structure] for one in ventricles]
    if all(own[base] > _WIDEST_BASE[index > 0] * own.max() for index, own in enumerate(systoles)):
        cause = (
            "The stack seems to miss the base: its basal slice cuts through the ventricles even in systole. "
            "The volumes may be too small, and the ejection fraction wrong."
        )
        yield _warning(cause, "Check that it reaches the atria.", "missing-base", name)
    yield from _missing_apex(name, diastole, apex)


def stack_ends(labels: Volume, task: Task, structures: Sequence[Structure]) -> Iterator[Note]:
    """What one phase shows of a stack's ends. A whole stack, too, often begins within the ventricles."""
    name = declaration_of(task).measures.ventricles[0]
    slices_ml = slice_volumes(labels, structures).get(name, np.zeros(1))
    if not slices_ml.any():
        return
    base, apex = _base_and_apex(slices_ml)
    if slices_ml[base] > _WIDEST_BASE[0] * slices_ml.max():
        cause = (
            f"The basal slice cuts through {name}, and one phase cannot show whether the ventricles go on."
        )
        yield Note(cause, "If they do, the volumes are too small.", "open-base")
    yield from _missing_apex(name, slices_ml, apex)


def _base_and_apex(slices_ml: np.ndarray) -> tuple[int, int]:
    nearer, further = np.array_split(np.trim_zeros(slices_ml), 2)
    return (0, -1) if not further.size or nearer.mean() >= further.mean() else (-1, 0)


def _missing_apex(name: str, slices_ml: np.ndarray, apex: int) -> Iterator[Note]:
    if slices_ml[apex] > _WIDEST_APEX * slices_ml.max():
        cause = (
            f"The stack misses the apex: in its last slice {name} still has "
            f"{slices_ml[apex] / slices_ml.max():.0%} of its largest area. The volumes are too small."
        )
        yield _warning(cause, "", "missing-apex", name)


def _swing(name: str, curve_ml: np.ndarray, task: Task) -> Iterator[Note]:
    labelled = curve_ml[curve_ml > 0]
    if np.ptp(labelled) > _MOST_SWING * labelled.mean():
        cause = (
            f"{task.title_of(name)} swings between {labelled.min():.0f} and {labelled.max():.0f} ml over the "
            "phases, though muscle keeps its volume."
        )
        least, most = (int(np.flatnonzero(curve_ml == ml)[0]) + 1 for ml in (labelled.min(), labelled.max()))
        yield _warning(cause, f"Check its outline in phases {least} and {most}.", "wall-swing", name)
