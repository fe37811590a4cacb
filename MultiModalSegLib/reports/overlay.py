"""A picture of labels over their scan."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from MultiModalSegLib.data.task import Structure
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.volumes import centre_of_finding_zyx

_VIEWS = (("Axial", "R", "L"), ("Coronal", "R", "L"), ("Sagittal", "A", "P"))
_OPACITY = 0.45


def overlay_figure(scan: Volume, labels: Volume, structures: Sequence[Structure], title: str) -> Figure:
    """Three slices through the finding, as a radiologist views them."""
    scan, labels_zyx = scan.upright(), labels.upright().voxels_zyx
    centre = centre_of_finding_zyx(labels_zyx)
    if centre is None:
        centre = np.array(labels_zyx.shape) // 2
    low, high = display_range(scan)
    colours = colour_table(structures, _OPACITY, int(labels_zyx.max()))
    figure = Figure(figsize=(11, 4.6), facecolor="black", layout="constrained")
    for axis, (view, (name, left, right)) in enumerate(zip(figure.subplots(1, 3), _VIEWS, strict=True)):
        row_mm, column_mm = np.delete(scan.grid.spacing_zyx_mm, axis)
        placing = {"origin": "lower" if axis else "upper", "aspect": row_mm / column_mm}
        view.imshow(scan.voxels_zyx.take(centre[axis], axis), cmap="gray", vmin=low, vmax=high, **placing)
        view.imshow(colours[labels_zyx.take(centre[axis], axis)], interpolation="nearest", **placing)
        for text, place in ((left, "left"), (name, "center"), (right, "right")):
            view.set_title(text, loc=place, color="white", fontsize=9)
        view.set_axis_off()
    figure.suptitle(title, color="white", parse_math=False)
    keys = legend_keys(structures)
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False, labelcolor="white")
    return figure


def display_range(scan: Volume) -> tuple[float, float]:
    low, high = np.nanpercentile(scan.voxels_zyx[::2, ::2, ::2], (0.5, 99.8))
    return low, high


def colour_table(structures: Sequence[Structure], opacity: float, highest: int = 0) -> np.ndarray:
    """Red, green, blue and opacity by label value, up to `highest` at least."""
    colours = np.zeros((max(highest, *(structure.value for structure in structures)) + 1, 4))
    for structure in structures:
        colours[structure.value] = (*np.divide(structure.colour, 255), opacity)
    return colours


def legend_keys(structures: Sequence[Structure]) -> list[Patch]:
    return [Patch(color=tuple(np.divide(s.colour, 255)), label=literal(s.title)) for s in structures]


def literal(text: str) -> str:
    """For matplotlib, which reads what stands between dollar signs as a formula."""
    return text.encode(errors="replace").decode().replace("$", r"\$")
