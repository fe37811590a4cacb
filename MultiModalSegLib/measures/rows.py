"""The measures of one segmentation: a row for each structure, and one for each of its lesions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.midline import Midline, Side
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Box, Grid, Volume
from MultiModalSegLib.measures.diameters import Line, Point, axial_diameters, length_mm
from MultiModalSegLib.measures.lesions import number_lesions
from MultiModalSegLib.measures.masks import LabelMasks, Masks

MOST_LESIONS = 100  # of one structure; smaller ones are counted, but get no row


@dataclass(frozen=True)
class Measure:
    """A figure that does not apply to the row is None. Places are in LPS mm."""

    structure: str
    title: str
    lesion: int | None  # None for the whole structure, else 1, 2, ... by size
    volume_ml: float
    at_least: bool = False  # part of the structure lies beyond the scan
    lesions: int | None = None  # how many the whole structure has
    longest_mm: float | None = None
    perpendicular_mm: float | None = None
    product_mm2: float | None = None
    measurable: bool | None = None  # by the task's size rule
    side: Side | None = None
    side_from: Literal["scan", "field"] | None = None  # see Midline.basis
    centre_lps_mm: Point | None = None
    longest_ends_lps_mm: Line | None = None
    perpendicular_ends_lps_mm: Line | None = None
    mass_g: float | None = None
    volume_ml_per_m2: float | None = None
    mass_g_per_m2: float | None = None
    # Over phases, which are counted from 1; `function.with_function` fills these in.
    phase: int | None = None  # the one that the figures above are of
    edv_ml: float | None = None
    esv_ml: float | None = None
    sv_ml: float | None = None
    ef_percent: float | None = None
    ed_phase: int | None = None
    es_phase: int | None = None
    edv_ml_per_m2: float | None = None
    esv_ml_per_m2: float | None = None
    sv_ml_per_m2: float | None = None
    curve_ml: tuple[float, ...] | None = None

    def as_row(self, case: str) -> dict[str, Any]:
        """For JSON and CSV: the figures that apply, and a lesion's side even if it is unknown."""
        kept = ("lesion", "side") if self.lesion else ("lesion",)
        figures = {
            key: _plain(value) for key, value in vars(self).items() if value is not None or key in kept
        }
        return {"case": case, **figures}


def measure_labels(
    labels: Volume,
    task: Task,
    structures: Sequence[Structure] | None = None,
    *,
    midline: Midline | None = None,
    body_surface_m2: float | None = None,
    cut_off: Collection[str] = (),
) -> tuple[Measure, ...]:
    """Measure a label map in the task's own values.

    Args:
        structures: Those that were looked for, found or not; by default all of the task's.
        midline: What sides are told by. Without it they are unknown.
        body_surface_m2: What volumes and masses are indexed to, if the task indexes them.
        cut_off: The structures that the scan's edge cuts through.
    """
    return measure_masks(LabelMasks(labels, task, structures), midline, body_surface_m2, cut_off)


def measure_masks(
    masks: Masks,
    midline: Midline | None = None,
    body_surface_m2: float | None = None,
    cut_off: Collection[str] = (),
) -> tuple[Measure, ...]:
    """The whole structures come first, then the lesions."""
    task, declared = masks.task, declaration_of(masks.task)
    cut_values = {value for name in cut_off for value in task.values(name)}
    surface_m2 = body_surface_m2 if declared.measures.indexed else None
    wholes, lesions = [], {}
    for name in masks.names:
        mask = masks.mask(name)
        ml = int(np.count_nonzero(mask.voxels_zyx)) * mask.grid.voxel_ml
        row = Measure(name, task.title_of(name), None, ml, not cut_values.isdisjoint(task.values(name)))
        if density := declared.measures.density_g_per_ml.get(name):
            row = replace(row, mass_g=ml * density, mass_g_per_m2=surface_m2 and ml * density / surface_m2)
        if name in declared.lesion_wise:
            numbers = Volume(number_lesions(mask.voxels_zyx), mask.grid)
            lesions[name] = list(_lesion_rows(row, numbers, task, midline))
            row = replace(row, lesions=int(numbers.voxels_zyx.max()))
        wholes.append(replace(row, volume_ml_per_m2=surface_m2 and ml / surface_m2))
    return (*wholes, *(row for name in declared.lesion_wise for row in lesions.get(name, ())))


def _lesion_rows(whole: Measure, numbers: Volume, task: Task, midline: Midline | None) -> Iterator[Measure]:
    size_rule = declaration_of(task).function("size_rule")
    for number, box in enumerate(ndimage.find_objects(numbers.voxels_zyx, MOST_LESIONS), 1):
        if box is None:
            return
        lesion = Volume(numbers.voxels_zyx[box] == number, numbers.grid.cropped(box))
        points_lps_mm = lesion.grid.to_lps_mm(np.argwhere(lesion.voxels_zyx).astype(float))
        lines, side = axial_diameters(lesion), midline.side_of(points_lps_mm) if midline else None
        longest_mm, perpendicular_mm = length_mm(lines.longest), length_mm(lines.perpendicular)
        row = Measure(
            whole.structure,
            whole.title,
            number,
            len(points_lps_mm) * lesion.grid.voxel_ml,
            at_least=whole.at_least and _is_outermost(box, numbers.grid),
            longest_mm=longest_mm,
            perpendicular_mm=perpendicular_mm,
            product_mm2=longest_mm * perpendicular_mm,
            side=side,
            side_from=midline.basis if midline and side else None,
            centre_lps_mm=tuple(points_lps_mm.mean(axis=0).tolist()),
            longest_ends_lps_mm=lines.longest,
            perpendicular_ends_lps_mm=lines.perpendicular,
        )
        yield replace(row, measurable=size_rule(row, lesion)) if size_rule else row


def _is_outermost(box: Box, labelled: Grid) -> bool:
    """Only a lesion at the edge of all that is labelled can be the one that the scan cuts off."""
    return any(
        min(part.start, size - part.stop) <= 2 for part, size in zip(box, labelled.shape_zyx, strict=True)
    )


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return round(value, 6) if isinstance(value, float) else value
