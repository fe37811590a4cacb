"""Every metric of one prediction against one reference."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.segments import Segments, segments_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.evaluation.lesions import lesion_scores
from MultiModalSegLib.evaluation.metrics import LESION_METRICS, WHOLE_METRICS, Row, dice
from MultiModalSegLib.evaluation.surfaces import surface_distances
from MultiModalSegLib.labels.assignment import by_value
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.labels.conventions import Convention, own_convention
from MultiModalSegLib.labels.labelling import Labelling, labelling_from
from MultiModalSegLib.measures.volumes import centre_of_finding_zyx
from MultiModalSegLib.messages import require
from MultiModalSegLib.spatial.grids import box_around, offset_in, overlap

_MOST_VOXELS = 2**30


def score_label_maps(predicted: Volume, reference: Volume, task: Task, convention: Convention) -> list[Row]:
    """Score a model's labels against a label map whose convention is known."""

    def labelling(source: str, labels: Volume, meaning: Convention) -> Labelling:
        segments = segments_of(Path(source), [labels])
        return labelling_from(segments, source, task, by_value(segments.segments, meaning), meaning)

    return score(
        labelling("prediction", predicted, own_convention(task)), labelling(REFERENCE, reference, convention)
    )


def score(predicted: Labelling, reference: Labelling, lesion_wise: bool = True) -> list[Row]:
    """A row for each structure and region that the reference labels."""
    grid = common_grid([reference.segments, predicted.segments])
    predicted_mask, reference_mask = predicted.masks_on(grid), reference.masks_on(grid)
    by_lesion = declaration_of(reference.task).lesion_wise if lesion_wise else ()
    rows = blank_rows(reference, lesion_wise)
    for row in rows:
        if (name := row["structure"]) in predicted.formulas:
            row |= score_masks(predicted_mask(name), reference_mask(name), grid, name in by_lesion)
    return rows


def blank_rows(reference: Labelling, lesion_wise: bool = True) -> list[Row]:
    by_lesion = lesion_wise and declaration_of(reference.task).lesion_wise
    keys = [metric.key for metric in WHOLE_METRICS + (LESION_METRICS if by_lesion else ())]
    return [{"structure": name, **dict.fromkeys(keys), "worst_lps_mm": None} for name in reference.formulas]


def score_masks(predicted: np.ndarray, reference: np.ndarray, grid: Grid, lesion_wise: bool = False) -> Row:
    box = bounding_box(predicted | reference) or (slice(0, 1),) * 3
    predicted, reference, grid = predicted[box], reference[box], grid.cropped(box)
    found, wanted, both = (int(np.count_nonzero(m)) for m in (predicted, reference, predicted & reference))
    by_surface: Row
    if found and wanted:
        apart = surface_distances(predicted, reference, grid.spacing_zyx_mm)
        surface = (apart.hausdorff_mm, apart.hausdorff95_mm, apart.mean_mm, apart.surface_dice)
        worst = apart.farthest_zyx if apart.hausdorff_mm else None
        by_surface = dict(zip(("hd_mm", "hd95_mm", "msd_mm", "surface_dice"), surface, strict=True))
    else:
        worst = centre_of_finding_zyx(predicted | reference)
        by_surface = dict.fromkeys(("hd_mm", "hd95_mm", "msd_mm"), None if found or wanted else 0.0)
        by_surface["surface_dice"] = 0.0 if found or wanted else 1.0
    return {
        "dice": dice(predicted, reference),
        **by_surface,
        "sensitivity": both / wanted if wanted else None,
        "precision": both / found if found else None,
        "predicted_ml": found * grid.voxel_ml,
        "reference_ml": wanted * grid.voxel_ml,
        "difference_ml": (found - wanted) * grid.voxel_ml,
        **(lesion_scores(predicted, reference, grid.spacing_zyx_mm) if lesion_wise else {}),
        "worst_lps_mm": None if worst is None else grid.to_lps_mm(worst).tolist(),
    }


def common_grid(everyone: Sequence[Segments]) -> Grid:
    """The first file's voxels, over a box that holds all the labels. Empty files are passed over."""
    filled = [segments for segments in everyone if segments.filled] or everyone[:1]
    for other in filled[1:]:
        _require_one_space(filled[0], other)
    lattice = filled[0].grid
    grid = lattice.cropped(box_around([layer.grid for one in filled for layer in one.layers], lattice))
    require(
        math.prod(grid.shape_zyx) <= _MOST_VOXELS,
        f"The labels in {' and '.join(format(one.path) for one in filled)} lie too far apart for voxels as "
        "small as the first one's.",
        "Check that they belong to one scan.",
        code="geometry",
    )
    return grid


def _require_one_space(one: Segments, other: Segments) -> None:
    if one.grid.matches(other.grid) or (one.from_slicer and other.from_slicer):
        return
    if (one.from_slicer or other.from_slicer) and offset_in(one.grid, other.grid) is not None:
        return
    both = f"{other.path} ({other.grid.describe()}) and {one.path} ({one.grid.describe()})"
    require(
        sorted(one.grid.shape_zyx) != sorted(other.grid.shape_zyx),
        f"{both} have the same size but lie differently in space, as when a program drops the header or the "
        "files are of different scans.",
        "Save both with the geometry of their scan.",
        code="geometry",
    )
    require(overlap(one.grid, other.grid), f"{both} do not overlap.", "Check that they belong to one scan.")
