"""Which slices show a case best: each structure on the scan that shows it, with its lesions' diameters."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import background_value
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.measures.masks import Masks
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.measures.volumes import centre_of_finding_lps_mm
from MultiModalSegLib.reports.measure_tables import diameters_text
from MultiModalSegLib.reports.page import Picture, Pictures
from MultiModalSegLib.reports.slices import PLANES, Outline, View, slice_axes, slice_picture

_COLUMNS = 3
_SMALLEST_PICTURED_ML = 0.2  # of a lesion other than the largest
_THICK_SLICES = 3  # times the pixel; other planes through such a stack show little
_LEAST_SIDE_MM = 100


@dataclass(frozen=True)
class _Shot:
    point_lps_mm: np.ndarray
    axes: np.ndarray
    caption: str
    lesion: Measure | None = None


def pictured_inputs(task: Task, inputs: Collection[str]) -> list[str]:
    """Those of `inputs` that `case_pictures` would choose, apart from the first scan."""
    wishes = declaration_of(task).measures.pictured_on.values()
    return list(dict.fromkeys(filter(None, (_first_among(best, inputs) for best in wishes))))


def case_pictures(
    masks: Masks,
    measures: Sequence[Measure],
    scans: Mapping[str, Volume],
    most: int | None = None,
    size: int = 520,
    drawn: Masks | None = None,
) -> Pictures:
    """A row for each scan that the task wants shown, or `most` in all. `scans` lie where the labels do.

    `drawn` are outlined in place of `masks`, in the same slices, as for another phase.
    """
    task, found = masks.task, {name: masks.mask(name) for name in masks.names}
    found = {name: mask for name, mask in found.items() if mask.voxels_zyx.any()}
    shapes = {name: drawn.mask(name) for name in found} if drawn else found
    first = next(iter(scans), "")
    if not found and not scans:
        return Pictures(())
    middle, side_mm = picture_frame(task, list(found.values()), scans.get(first))
    titles, outlined = {item.name: item.title for item in task.inputs}, _outlined(task, found)
    pictures = []
    groups = _groups(task, found)
    for best, names in groups.items():
        shown = _first_among(best, scans) or first
        outlines = [
            Outline(shapes[name], outlined[name].colour) for name in outlined if name in names or not scans
        ]
        shots = _shots([found[name] for name in names], _lesions(names, measures), middle)
        for shot in shots[: max(most // len(groups), 1) if most else _COLUMNS]:
            view, row = View.through(shot.point_lps_mm, shot.axes, middle, side_mm), shot.lesion
            lines = filter(None, (row.longest_ends_lps_mm, row.perpendicular_ends_lps_mm) if row else ())
            source = titles.get(shown, "Scan") if scans else "Labels alone"
            jpeg = slice_picture(scans.get(shown), view, outlines, list(lines), size)
            pictures.append(Picture(jpeg, f"{source}, {shot.caption}"))
    return Pictures(tuple(pictures), _COLUMNS, tuple((one.title, one.colour) for one in outlined.values()))


def _first_among(wished: Sequence[str], inputs: Collection[str]) -> str | None:
    return next((name for name in wished if name in inputs), None)


def _outlined(task: Task, found: Collection[str]) -> dict[str, Structure]:
    """By the name of its mask. A region is drawn only if none of its structures is."""
    drawn = {one.name: one for one in task.written_structures if one.name in found}
    structures = {one.name: one for one in task.structures}
    for region in task.regions:
        if region.name in found and drawn.keys().isdisjoint(region.structures):
            is_whole = task.undivided and task.undivided.region == region.name
            like = (
                task.undivided.structure if task.undivided and is_whole else structures[region.structures[0]]
            )
            drawn[region.name] = Structure(like.value, region.name, region.title, like.colour)
    return drawn


def _groups(task: Task, found: Collection[str]) -> dict[tuple[str, ...], list[str]]:
    """The names that are shown together, by the inputs that show them."""
    wishes = declaration_of(task).measures.pictured_on
    groups: dict[tuple[str, ...], list[str]] = {}
    for name in dict.fromkeys([*wishes, *found]):
        if name in found:
            groups.setdefault(wishes.get(name, ()), []).append(name)
    return groups or {(): []}


def _lesions(names: Sequence[str], measures: Sequence[Measure]) -> list[Measure]:
    """The large lesions of the first of `names` that has any."""
    for name in names:
        if own := [row for row in measures if row.structure == name and row.lesion]:
            return [row for row in own if row.lesion == 1 or row.volume_ml >= _SMALLEST_PICTURED_ML]
    return []


def _shots(masks: Sequence[Volume], lesions: Sequence[Measure], middle: np.ndarray) -> list[_Shot]:
    shots = [
        _Shot(
            np.array(row.longest_ends_lps_mm).mean(axis=0),
            np.array(PLANES["axial"]),
            f"axial. {row.title} {row.lesion}: "
            + f"{diameters_text(row)} mm".replace(" ", "\N{NO-BREAK SPACE}"),
            row,
        )
        for row in lesions
    ]
    point = middle
    if masks:
        whole = Volume(np.logical_or.reduce([mask.voxels_zyx for mask in masks]), masks[0].grid)
        spacing_mm = whole.grid.spacing_zyx_mm
        if not lesions and spacing_mm.max() > _THICK_SLICES * spacing_mm.min():
            return list(_through_stack(whole))
        point = np.array(centre_of_finding_lps_mm(whole))
    planes = list(PLANES)[bool(lesions) :]
    return shots + [_Shot(point, np.array(PLANES[plane]), plane) for plane in planes]


def _through_stack(mask: Volume) -> Iterator[_Shot]:
    axis = int(mask.grid.spacing_zyx_mm.argmax())
    filled = np.flatnonzero(np.moveaxis(mask.voxels_zyx, axis, 0).any(axis=(1, 2)))
    for place in sorted({int(share * len(filled)) for share in (0.2, 0.5, 0.8)}):
        point = mask.grid.to_lps_mm(np.eye(3)[axis] * filled[place])
        yield _Shot(point, slice_axes(mask.grid), f"labelled slice {place + 1} of {len(filled)}")


def picture_frame(task: Task, masks: Sequence[Volume], scan: Volume | None) -> tuple[np.ndarray, float]:
    """The middle and the side of every picture. A lesion is shown within its whole organ."""
    margin = 1.35
    if scan and (declaration_of(task).lesion_wise or not masks):
        coarse = scan.sampled(4)
        brightness = np.abs(
            np.nan_to_num(coarse.voxels_zyx - np.float32(background_value(coarse.voxels_zyx)))
        )
        masks, margin = [*masks, Volume(brightness > brightness.mean(), coarse.grid)], 1.22
    corners = np.concatenate([_extremes(mask) for mask in masks])
    low, high = corners.min(axis=0), corners.max(axis=0)
    return (low + high) / 2, max(margin * float((high - low).max()), _LEAST_SIDE_MM)


def _extremes(mask: Volume) -> np.ndarray:
    small = mask.cropped(bounding_box(mask.voxels_zyx))
    filled = np.argwhere(small.voxels_zyx[::2, ::2, ::2]) * 2
    points = small.grid.to_lps_mm(filled if len(filled) else np.zeros((1, 3)))
    return np.array([points.min(axis=0), points.max(axis=0)])
