"""A comparison's figures. Names come from users, so none is read as a formula."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.evaluation.error_maps import ERRORS, error_map
from MultiModalSegLib.evaluation.metrics import Metric, Row
from MultiModalSegLib.evaluation.scoring import common_grid
from MultiModalSegLib.evaluation.statistics import defined, grouped, limits_of_agreement, summarise
from MultiModalSegLib.labels.labelling import Labelling
from MultiModalSegLib.reports.overlay import colour_table, display_range, legend_keys, literal
from MultiModalSegLib.spatial.resampling import labels_on

_MOST_COLUMNS = 5
_MOST_DOTS = 60
_MARGIN_MM = 25
_MARKERS = "os^DvPX"  # for print in grey


def rendered(figure: Figure, ending: str = "png", dpi: int = 110) -> bytes:
    """As png, svg or pdf. The last two keep their text as text, which journals ask for."""
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the text around the picture has the name too
        figure.savefig(picture := io.BytesIO(), format=ending, dpi=dpi)
    figure.set_layout_engine("none")  # finding the layout takes as long as drawing, and it stays the same
    return picture.getvalue()


def box_plots(rows: Sequence[Row], metric: Metric) -> Figure:
    """A panel for each structure, with a box for each contender."""
    models = list(dict.fromkeys(row["model"] for row in rows))
    figure, panels = _panels(rows, 0.9 + 0.3 * len(models), share_y=True)
    for view, group in panels:
        for place, model in enumerate(models):
            values = defined([row for row in group if row["model"] == model], metric.key)
            _box(view, place, values, _colour(place))
        view.set_yticks(range(len(models)), map(literal, models))
        view.set_ylim(len(models) - 0.4, -0.6)
        view.set_xlabel(metric.title, fontsize=8)
        view.grid(axis="x", color="0.9")
    return figure


def volume_agreement(rows: Sequence[Row]) -> Figure:
    """A Bland-Altman plot for each structure, with each contender's bias and limits of agreement."""
    looks: dict[str, dict[str, Any]] = {
        model: {"color": _colour(place), "marker": _MARKERS[place % len(_MARKERS)], "markersize": 3.5}
        for place, model in enumerate(dict.fromkeys(row["model"] for row in rows))
    }
    figure, panels = _panels(rows, 2.8, share_y=False)
    for view, group in panels:
        view.axhline(0, color="0.8", linewidth=0.8)
        for (model,), own in grouped([row for row in group if row["dice"] is not None], "model").items():
            means_ml = [(row["predicted_ml"] + row["reference_ml"]) / 2 for row in own]
            view.plot(means_ml, defined(own, "difference_ml"), linestyle="", alpha=0.8, **looks[model])
            (summary,) = summarise(own)
            heights = (summary["difference_ml_mean"], *limits_of_agreement(summary))
            for height_ml, style in zip(heights, ("-", "--", "--"), strict=True):
                if height_ml is not None:
                    view.axhline(height_ml, color=looks[model]["color"], linestyle=style, linewidth=0.8)
        view.set_xlabel("Mean of both volumes (ml)", fontsize=8)
        if view.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            view.set_ylabel("Predicted less reference (ml)", fontsize=8)
    keys = [Line2D([], [], linewidth=0.8, **look) for look in looks.values()]
    # Matplotlib leaves a name that starts with an underscore out of a legend, unless it is set afterwards.
    legend = figure.legend(keys, ["model"] * len(keys), loc="outside lower center", ncols=5, frameon=False)
    for text, model in zip(legend.get_texts(), looks, strict=True):
        text.set(text=literal(model), fontsize=8)
    return figure


def _panels(rows: Sequence[Row], height: float, share_y: bool) -> tuple[Figure, list[tuple[Axes, list[Row]]]]:
    """A titled panel of `height` inches for each structure, with its rows."""
    structures = grouped(rows, "structure")
    columns = min(len(structures), _MOST_COLUMNS if len(structures) <= _MOST_COLUMNS else 4)
    lines = -(-len(structures) // columns)
    figure = Figure(figsize=(min(11, 2.5 + 3 * columns), lines * height), layout="constrained")
    views = figure.subplots(lines, columns, sharey=share_y, squeeze=False).ravel()
    for view, (structure,) in zip(views, structures, strict=False):
        view.set_title(literal(structure), fontsize=10)
        view.tick_params(labelsize=8)
    for view in views[len(structures) :]:
        view.set_axis_off()
    return figure, list(zip(views, structures.values(), strict=False))


def _colour(place: int) -> tuple[float, ...]:
    return colormaps["tab10"](place % 10)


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


def side_by_side(
    scan: Volume | None,
    title: str,
    names: Sequence[str],
    reference: Labelling,
    predictions: Mapping[str, Labelling],
) -> Figure:
    """The axial slice with the most errors in `names`: each contender's labels above its errors."""
    everyone = [reference, *predictions.values()]
    around = common_grid([labelling.segments for labelling in everyone])
    wrong, true_mask = np.zeros(around.shape_zyx[0], int), reference.masks_on(around)
    for labelling in predictions.values():
        mask = labelling.masks_on(around)
        for name in filter(labelling.formulas.__contains__, names):
            wrong += np.count_nonzero(mask(name) != true_mask(name), axis=(1, 2))
    worst = int(np.argmax(wrong)) if np.any(wrong) else around.shape_zyx[0] // 2
    plane = _plane(around, worst)
    grey = np.zeros(plane.shape_zyx[1:])
    if scan:
        grey = np.interp(labels_on(scan, plane)[0], display_range(scan), (0, 1))
    aspect = plane.spacing_zyx_mm[1] / plane.spacing_zyx_mm[2]
    width = min(11 / len(everyone), 3)
    height = min(width * aspect * plane.shape_zyx[1] / plane.shape_zyx[2], 4)
    figure = Figure(
        figsize=(width * len(everyone), 2 * height + 1.1), facecolor="black", layout="constrained"
    )
    above, below = figure.subplots(2, len(everyone), squeeze=False)

    def show(view: Axes, labels_zyx: np.ndarray, structures: Sequence[Structure], opacity: float) -> None:
        overlay = colour_table(structures, opacity)[labels_zyx[0]]
        alpha = overlay[..., 3:]
        mixed = (1 - alpha) * grey[..., None] + alpha * overlay[..., :3]
        view.imshow(np.round(255 * mixed).astype(np.uint8), interpolation="none", aspect=aspect)

    structures, shown = reference.task.written_structures, set()
    for view, name, labelling in zip(above, ["Reference", *predictions], everyone, strict=True):
        painted = _painted(labelling, plane)
        shown |= set(np.unique(painted))
        show(view, painted, structures, 0.45)
        view.set_title(literal(name), color="white", fontsize=9)
    for view, labelling in zip(below[1:], everyone[1:], strict=True):
        view.set_title("Errors", color="white", fontsize=9)
        show(view, error_map(labelling, reference, plane).voxels_zyx, ERRORS.structures, 0.85)
    for view in (*above, *below):
        view.set_axis_off()
    keys = legend_keys([*(s for s in structures if s.value in shown), *ERRORS.structures])
    show(below[0], np.zeros(plane.shape_zyx, np.uint8), structures, 0)
    below[0].set_title(literal(title), color="white", fontsize=9)
    figure.legend(
        handles=keys,
        loc="outside lower center",
        ncols=len(everyone),
        frameon=False,
        labelcolor="white",
        fontsize=8,
    )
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
