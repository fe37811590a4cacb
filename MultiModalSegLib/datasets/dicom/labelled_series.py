"""Which series of a folder some labels belong to."""

from collections.abc import Sequence
from pathlib import Path

from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.dicom.exams import checked_index, require_intact
from MultiModalSegLib.datasets.dicom.series_choice import input_of, series_called, volumes_among
from MultiModalSegLib.io.dicom import derived
from MultiModalSegLib.io.dicom.volumes import grid_of_series
from MultiModalSegLib.io.formats import is_dicom
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.spatial.grids import offset_in


def candidate_series(source: Path, wish: str | None, labels: Path, phase: int | None) -> list[Series]:
    """Those that the user, or a SEG or RTSTRUCT, names; else all. Each phase is a series of its own."""
    index = checked_index(source)
    volumes = [one for stack in volumes_among(index.series) or index.series for one in stack.volumes]
    if wish:
        found = [one for stack in series_called(wish, index.series) for one in stack.volumes]
        if not found:
            raise _open_choice(f"No series in {source} is called {wish!r}.", volumes)
    else:
        named = derived.referenced_images(labels) if is_dicom(labels) else set()
        found = [one for one in volumes if any(part.uid in named for part in one.slices)] or volumes
    found = [one for one in found if not (phase and one.phase) or one.turn[0] == phase] or found
    exams = {(one.acquisition.patient, one.acquisition.study) for one in found}
    require(len(exams) == 1, f"{source} holds {len(exams)} patients or studies.", "Give one series' folder.")
    for one in found:
        require_intact(one, index)
    return found


def series_under(segments: Segments, task: Task, candidates: Sequence[Series]) -> Series:
    """The one on whose voxels the labels lie. Of several, that of the task's first input."""
    best = list(candidates)
    if len(best) > 1:
        fits = {one: _fit(segments, one) for one in best}
        best = [one for one in best if fits[one] == max(1, *fits.values())]
        ranks = {name: rank for rank, name in enumerate(task.input_names)}
        ranked = {one: ranks.get(input_of(one, task) or "", len(ranks)) for one in best}
        best = [one for one in best if ranked[one] == min(ranked.values())]
    if len(best) != 1:
        several = best or candidates
        kind = "phases" if all(one.phase for one in several) else "series"
        raise _open_choice(f"{segments.path} could belong to any of {len(several)} {kind}.", several)
    theirs = segments.header.get(derived.FRAME_OF_REFERENCE)
    require(
        not theirs or theirs == derived.source_of(best[0]).FrameOfReferenceUID,
        f"{segments.path} was drawn on a scan with another frame of reference than the {best[0]}.",
        "Give the series that it was drawn on.",
        code="geometry",
    )
    return best[0]


def _fit(segments: Segments, series: Series) -> int:
    """2 if they have the same grid, 1 if the labels' voxels are in step with the series', and else 0."""
    try:
        grid = grid_of_series(series).turned_upright()
    except InputError:  # it makes no volume, so nothing was drawn on it
        return 0
    return 2 if grid.matches(segments.grid) else int(offset_in(segments.grid, grid) is not None)


def _open_choice(cause: str, series: Sequence[Series]) -> InputError:
    titles = tuple(one.title for one in series)
    remedy = f"Choose from: {'; '.join(titles)}."
    return InputError(cause, remedy, choices=titles, code="choose-series", option="series", example="NUMBER")
