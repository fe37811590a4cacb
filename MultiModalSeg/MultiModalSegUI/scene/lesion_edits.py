"""Removes a lesion from a result, and puts back a finding that was set aside.

The library's imports wait for a click, since SimpleITK and SciPy would slow Slicer's start.
"""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.messages import require

from . import geometry, results, segment_voxels, set_aside
from .result import Result
from .set_aside import Finding

if TYPE_CHECKING:
    from MultiModalSegLib.measures.rows import Measure

Masks = dict[str, NDArray[np.bool_]]  # by segment ID, on one grid


def remove_lesion(result: Result, lesion: "Measure", structures: Mapping[str, str]) -> None:
    """Its voxels join the segment that surrounds it, if one does. `structures` are by segment ID."""
    node, values = result.node, set(result.task.values(lesion.structure))
    grid, masks = _on_one_grid(node, structures, [])
    inner = [key for key in masks if set(result.task.values(structures[key])) <= values]
    require(inner, f"No segment holds {lesion.title.lower()} alone.", "Change it in Segment Editor.")
    voxels = _voxels_of(lesion, Volume(_union(grid, masks, inner), grid), node)
    outer = {key: mask for key, mask in masks.items() if key not in inner}
    filler = "" if _union(grid, masks, outer)[voxels].any() else _surrounding(voxels, outer)
    taken = {key: Volume(masks[key] & voxels, grid) for key in inner}
    finding = set_aside.finding_of(node, taken, structure=lesion.structure, filler=filler)
    changed = {key: masks[key] & ~voxels for key in finding.pieces}
    if filler:
        changed[filler] = masks[filler] | voxels
    set_aside.store(node, [*set_aside.findings_of(node), finding])
    segment_voxels.replace_masks(node, {key: Volume(mask, grid) for key, mask in changed.items()})


def restore(result: Result, finding: Finding) -> None:
    """What has been drawn there since stays as it is."""
    from MultiModalSegLib.spatial.resampling import labels_on

    node, segments = result.node, result.node.GetSegmentation()
    require(
        all(map(segments.GetSegment, finding.pieces)),
        "A segment that the finding belongs to has been deleted.",
        "Undo that in Segment Editor.",
    )
    own = finding.masks_in(node)
    grid, masks = _on_one_grid(node, segments.GetSegmentIDs(), [one.grid for one in own.values()])
    pieces = {key: labels_on(one, grid) > 0 for key, one in own.items()}
    changed = {}
    if finding.filler in masks:
        masks[finding.filler] = changed[finding.filler] = masks[finding.filler] & ~_union(
            grid, pieces, pieces
        )
    for key, piece in pieces.items():
        rivals = segments.GetSegmentIDs() if finding.warning else _in_one_layer(segments, key)
        changed[key] = _union(grid, masks, [key]) | (piece & ~_union(grid, masks, rivals))
    set_aside.store(node, [other for other in set_aside.findings_of(node) if other != finding])
    if finding.warning:
        results.withdraw_note(node, finding.warning)
    segment_voxels.replace_masks(node, {key: Volume(mask, grid) for key, mask in changed.items()})


def _on_one_grid(node: Any, keys: Collection[str], more: list[Grid]) -> tuple[Grid, Masks]:
    from MultiModalSegLib.spatial.grids import box_around
    from MultiModalSegLib.spatial.resampling import labels_on

    segment_voxels.require_voxels(node)
    found = {key: mask for key, mask in segment_voxels.masks_of(node).items() if key in keys}
    grids = [mask.grid for mask in found.values()] + more
    require(grids, f"'{node.GetName()}' is empty.")
    grid = grids[0].cropped(box_around(grids, grids[0]))
    return grid, {key: labels_on(mask, grid) > 0 for key, mask in found.items()}


def _union(grid: Grid, masks: Masks, keys: Collection[str]) -> NDArray[np.bool_]:
    union = np.zeros(grid.shape_zyx, bool)
    for key in masks.keys() & set(keys):
        union |= masks[key]
    return union


def _in_one_layer(segments: Any, key: str) -> list[str]:
    """The segments that cannot overlap this one."""
    layer = segments.GetLayerIndex(key)
    return [other for other in segments.GetSegmentIDs() if segments.GetLayerIndex(other) == layer]


def _voxels_of(lesion: "Measure", structure: Volume, node: Any) -> NDArray[np.bool_]:
    """The piece with the row's centre and size. Its number would not do: a turn may reorder equal ones."""
    from scipy import ndimage

    from MultiModalSegLib.measures.lesions import number_lesions

    assert lesion.centre_lps_mm
    mask, grid = structure.voxels_zyx, structure.grid
    numbers = number_lesions(mask)
    volumes_ml = np.bincount(numbers[mask])[1:] * grid.voxel_ml
    centres = grid.to_lps_mm(np.array(ndimage.center_of_mass(mask, numbers, range(1, len(volumes_ml) + 1))))
    in_world = np.array([geometry.lps_to_world(node, centre) for centre in centres])
    apart_mm = np.linalg.norm(in_world - geometry.flipped(lesion.centre_lps_mm), axis=1)
    nearest = np.argmin(apart_mm + 10 * np.abs(np.cbrt(volumes_ml) - np.cbrt(lesion.volume_ml)))
    return np.asarray(numbers == nearest + 1)


def _surrounding(voxels: NDArray[np.bool_], others: Masks) -> str:
    """The segment that holds most of the voxels around these; empty if more of them are in none."""
    from scipy import ndimage

    rim = ndimage.binary_dilation(voxels) & ~voxels
    counts = {key: np.count_nonzero(mask[rim]) for key, mask in others.items()}
    counts = {"": np.count_nonzero(rim) - sum(counts.values()), **counts}
    return max(counts, key=counts.__getitem__)
