"""The report's pictures. Names come from users, so none is read as a formula."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.error_maps import ERRORS, error_map
from MultiModalSegLib.evaluation.metrics import Metric, Row
from MultiModalSegLib.evaluation.scoring import common_grid
from MultiModalSegLib.evaluation.statistics import defined, grouped
from MultiModalSegLib.labels.labelling import Labelling
from MultiModalSegLib.reports.overlay import colour_table, display_range, legend_keys, literal
from MultiModalSegLib.spatial.resampling import labels_on

_MOST_COLUMNS = 5
_MOST_DOTS = 60
_MARGIN_MM = 25


def png_of(figure: Figure, dpi: int = 110) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the text around the picture has the name too
        figure.savefig(picture := io.BytesIO(), format="png", dpi=dpi)
    return picture.getvalue()


def box_plots(rows: Sequence[Row], metric: Metric) -> Figure:
    """A panel for each structure, with a box for each contender."""
    structures = grouped(rows, "structure")
    models = list(dict.fromkeys(row["model"] for row in rows))
    columns = min(len(structures), _MOST_COLUMNS if len(structures) <= _MOST_COLUMNS else 4)
    lines = -(-len(structures) // columns)
    figure = Figure(figsize=(11, lines * (0.9 + 0.3 * len(models))), layout="constrained")
    views = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for view, ((structure,), group) in zip(views, structures.items(), strict=False):
        for place, model in enumerate(models):
            values = defined([row for row in group if row["model"] == model], metric.key)
            _box(view, place, values, colormaps["tab10"](place % 10))
        view.set_title(literal(structure), fontsize=10)
        view.set_yticks(range(len(models)), map(literal, models))
        view.set_ylim(len(models) - 0.4, -0.6)
        view.set_xlabel(metric.title, fontsize=8)
        view.tick_params(labelsize=8)
        view.grid(axis="x", color="0.9")
    for view in views[len(structures) :]:
        view.set_axis_off()
    return figure


def _box(view: Axes, place: int, values: Sequence[float], colour: tuple[float, ...]) -> None:
    if not values:
        return
    view.boxplot(
        [values],
        positions=[place],
        widths=0.6,
        orientation="horizontal",
        patch_artist=True,
        boxprops={"facecolor": (*colour[:3], 0.35)},
        medianprops={"color": "black"},
        flierprops={"markersize": 3},
        showfliers=len(values) > _MOST_DOTS,
    )
    if len(values) <= _MOST_DOTS:
        view.plot(values, place + np.linspace(-0.15, 0.15, len(values)), ".", color=colour, markersize=5)


def side_by_side(scan: Volume | None, reference: Labelling, predictions: Mapping[str, Labelling]) -> Figure:
    """The axial slice with the most errors: each contender's labels above its errors."""
    everyone = [reference, *predictions.values()]
    around = common_grid([labelling.segments for labelling in everyone])
    wrong = sum((error_map(one, reference, around).voxels_zyx > 0).sum(axis=(1, 2)) for one in everyone[1:])
    worst = int(np.argmax(wrong)) if np.any(wrong) else around.shape_zyx[0] // 2
    plane = _plane(around, worst)
    backdrop, (low, high) = np.zeros(plane.shape_zyx[1:]), (0.0, 1.0)
    if scan:
        backdrop, (low, high) = labels_on(scan, plane)[0], display_range(scan)
    aspect = plane.spacing_zyx_mm[1] / plane.spacing_zyx_mm[2]
    width = min(11 / len(everyone), 3)
    height = min(width * aspect * plane.shape_zyx[1] / plane.shape_zyx[2], 4)
    figure = Figure(
        figsize=(width * len(everyone), 2 * height + 0.5), facecolor="black", layout="constrained"
    )
    above, below = figure.subplots(2, len(everyone), squeeze=False)

    def show(view: Axes, labels_zyx: np.ndarray, structures: Sequence[Structure], opacity: float) -> None:
        view.imshow(backdrop, cmap="gray", vmin=low, vmax=high, aspect=aspect)
        view.imshow(colour_table(structures, opacity)[labels_zyx[0]], interpolation="nearest", aspect=aspect)

    structures, shown = reference.task.written_structures, set()
    for view, name, labelling in zip(above, ["Reference", *predictions], everyone, strict=True):
        painted = _painted(labelling, plane)
        shown |= set(np.unique(painted))
        show(view, painted, structures, 0.45)
        view.set_title(literal(name), color="white", fontsize=9)
    for view, labelling in zip(below[1:], everyone[1:], strict=True):
        show(view, error_map(labelling, reference, plane).voxels_zyx, ERRORS.structures, 0.85)
    for view in (*above, *below):
        view.set_axis_off()
    keys = legend_keys([*(s for s in structures if s.value in shown), *ERRORS.structures])
    below[0].legend(handles=keys, loc="center", frameon=False, labelcolor="white", fontsize=8)
    return figure


def _plane(grid: Grid, index: int) -> Grid:
    margins = np.ceil(_MARGIN_MM / grid.spacing_zyx_mm[1:]).astype(int)
    sides = (slice(-margin, size + margin) for margin, size in zip(margins, grid.shape_zyx[1:], strict=True))
    return grid.cropped((slice(index, index + 1), *sides))


def _painted(labelling: Labelling, grid: Grid) -> np.ndarray:
    task, mask = labelling.task, labelling.masks_on(grid)
    labels = np.zeros(grid.shape_zyx, np.uint16)
    if task.undivided and task.undivided.region in labelling.formulas:
        labels[mask(task.undivided.region)] = task.undivided.structure.value
    for structure in task.structures:
        if structure.name in labelling.formulas:
            labels[mask(structure.name)] = structure.value
    return labels
