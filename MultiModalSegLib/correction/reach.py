"""The voxels that a click touches, and those that it may change. Nothing here needs torch."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Box, Grid
from MultiModalSegLib.messages import InputError

_TIE_BREAK_MM = 1e-3  # on the face between two voxels, rounding noise must not pick one
_MOST_STEPS = 4096  # between two corners of a scribble


def indices_of(places_lps_mm: np.ndarray, grid: Grid) -> np.ndarray:
    return (places_lps_mm - grid.zyx_to_lps[:3, 3]) @ np.linalg.inv(grid.zyx_to_lps[:3, :3]).T


def touched_voxels(click: Click, grid: Grid) -> np.ndarray:
    """The indices (n, 3) of the grid's voxels under a click or along a scribble, in order."""
    corners = indices_of(np.array(click.places_lps_mm) + _TIE_BREAK_MM, grid)
    lines = [
        np.linspace(start, end, int(min(2 * np.abs(end - start).max() + 2, _MOST_STEPS)))
        for start, end in pairwise(corners)
    ]
    path = np.rint(np.concatenate([corners[:1], *lines]))
    path = path[((path >= 0) & (path < grid.shape_zyx)).all(axis=1)].astype(int)
    return path[np.sort(np.unique(path, axis=0, return_index=True)[1])]


def clicked_voxels(click: Click, grid: Grid) -> np.ndarray:
    """As `touched_voxels`, of which there must be one."""
    voxels = touched_voxels(click, grid)
    if not len(voxels):
        raise InputError(
            f"The click on {click.structure} lies outside the scan.",
            "Places are in LPS mm: from Slicer's RAS, negate the first two numbers.",
            code="click-outside",
            place_lps_mm=click.places_lps_mm[0],
        )
    return voxels


def box_near(voxels: np.ndarray, grid: Grid, reach_mm: float) -> Box:
    """The part of the grid that holds everything within `reach_mm` of the voxels."""
    reach = np.ceil(np.round(reach_mm / grid.spacing_zyx_mm, 3)).astype(int)
    starts, stops = (voxels.min(axis=0) - reach).clip(0), voxels.max(axis=0) + reach + 1
    return tuple(map(slice, starts.tolist(), np.minimum(stops, grid.shape_zyx).tolist()))


def distances_mm(grid: Grid, place_lps_mm: np.ndarray) -> np.ndarray:
    """From a place to each voxel's centre."""
    index = indices_of(place_lps_mm, grid)
    z, y, x = (
        np.square((np.arange(size) - at) * mm, dtype=np.float32)
        for size, at, mm in zip(grid.shape_zyx, index, grid.spacing_zyx_mm, strict=True)
    )
    return np.sqrt(z[:, None, None] + y[:, None] + x).round(3)


def outermost_part(task: Task, name: str) -> str:
    """The structure that stands for a region where nothing tells its parts apart, as oedema for a tumour."""
    return min(task.parts(name), key=lambda part: sum(part in region.structures for region in task.regions))


def among(labels: np.ndarray, values: Iterable[int]) -> np.ndarray:
    """As `np.isin`, but several times faster for a few values."""
    found = np.zeros(labels.shape, bool)
    for value in values:
        found |= labels == value
    return found


def clickable_names(task: Task, undivided: bool) -> tuple[str, ...]:
    """The structures and regions that labels can be corrected in."""
    if not (undivided and task.undivided):
        return task.scored_names
    whole = set(task.parts(task.undivided.region))
    parts = {name: set(task.parts(name)) for name in task.scored_names}
    return tuple(name for name, own in parts.items() if whole <= own or not whole & own)
