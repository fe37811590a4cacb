"""The scan that an export refers to, and what moving the labels onto its grid does to them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.archives import through_archives
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.labels.label_maps import LabelMap
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.spatial.grids import box_around, offset_in
from MultiModalSegLib.spatial.resampling import labels_on

_TOLERATED = 0.03  # the share of its volume by which a structure may change without a warning


@dataclass(frozen=True, eq=False)
class Target:
    scan: Series | Path | None
    grid: Grid

    def placed(self, volume: Volume) -> Volume:
        return Volume(labels_on(volume, self.grid), self.grid)


def labels_and_target(
    read: Callable[[Grid | None], LabelMap],
    labels: Path,
    scan: Path | None,
    series: str | None,
    phase: int | None,
) -> tuple[LabelMap, Target]:
    """`read` takes the grid to fill contours on. Without a scan, the labels stay on their own grid."""
    if scan is None:
        found = read(None)
        return found, Target(None, found.labelling.segments.own_grid)
    scan = through_archives(scan)
    require(scan.exists(), f"There is no {scan}.", "Check the path.")
    if ending_of(scan.name) and scan.is_file():
        grid = read_header(scan).grid
        if grid is None:
            raise InputError(f"{scan} is a single slice.", "Give the whole 3D scan.")
        return read(grid), Target(scan, grid)
    from MultiModalSegLib.datasets.dicom.labelled_series import candidate_series, series_under
    from MultiModalSegLib.io.dicom.volumes import grid_of_series

    candidates = candidate_series(scan, series, labels, phase)
    found = read(grid_of_series(candidates[0]) if len(candidates) == 1 else None)
    chosen = series_under(found.labelling.segments, found.task, candidates)
    return found, Target(chosen, grid_of_series(chosen))


def notes_on_moving(labels: LabelMap, target: Target) -> list[Note]:
    """Refuses labels that lie mostly outside the scan, as those of another scan do."""
    segments, upright = labels.labelling.segments, target.grid.turned_upright()
    if not segments.filled or upright.matches(segments.grid):
        return []
    box = box_around([labels.grid], upright)
    around = upright.cropped(box)
    inside = tuple(
        slice(max(-p.start, 0), max(n - p.start, 0)) for p, n in zip(box, upright.shape_zyx, strict=True)
    )
    notes, all_ml, kept_ml = [], 0.0, 0.0
    for name in labels.names:
        mask = labels.mask(name)
        before_ml = np.count_nonzero(mask.voxels_zyx) * mask.grid.voxel_ml
        moved = labels_on(mask, around)
        whole_ml, after_ml = (np.count_nonzero(part) * upright.voxel_ml for part in (moved, moved[inside]))
        all_ml, kept_ml = all_ml + whole_ml, kept_ml + after_ml
        if after_ml < whole_ml or abs(after_ml - before_ml) > _TOLERATED * before_ml:
            reason = "reaches beyond the scan" if after_ml < whole_ml else "was moved onto other voxels"
            cause = (
                f"{labels.task.title_of(name)} {reason}: {after_ml:.3g} ml in place of {before_ml:.3g} ml."
            )
            notes.append(Note(cause, code="moved", subject=name, level="warning"))
    require(
        2 * kept_ml >= all_ml,
        f"The labels in {segments.path} lie mostly outside {target.scan}.",
        "Check that they belong to one scan.",
        code="geometry",
    )
    if offset_in(segments.grid, upright) is None:
        notes.insert(
            0, Note("The labels lie on another grid, so each voxel of the scan took the nearest of them.")
        )
    return notes
