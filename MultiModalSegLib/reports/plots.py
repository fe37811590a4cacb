"""A page's plots as one picture."""

import numpy as np
from matplotlib.figure import Figure

from MultiModalSegLib.reports.figures import rendered
from MultiModalSegLib.reports.overlay import literal
from MultiModalSegLib.reports.page import Plots

SIZE_INCHES = (7.2, 1.9)


def plots_png(row: Plots) -> bytes:
    figure = Figure(figsize=SIZE_INCHES, layout="constrained")
    for view, plot in zip(figure.subplots(1, len(row.plots), squeeze=False)[0], row.plots, strict=True):
        for curve in plot.curves:
            colour = tuple(np.divide(curve.colour, 255))
            view.plot(curve.x, curve.y, "o-", color=colour, markersize=3, label=literal(curve.name))
        for x, name in plot.marks:
            view.axvline(x, color="0.5", linestyle=":", linewidth=1)
            view.text(x, 0.03, f" {literal(name)}", fontsize=7, transform=view.get_xaxis_transform())
        if plot.x_ticks:
            view.set_xticks([x for x, _ in plot.x_ticks], [literal(name) for _, name in plot.x_ticks])
        view.set_title(literal(plot.title), fontsize=9, fontweight="bold", loc="left")
        view.set_xlabel(literal(plot.x_title), fontsize=7.5)
        view.set_ylabel(literal(plot.y_title), fontsize=7.5)
        values = [0.0, *(y for curve in plot.curves for y in curve.y)]
        view.set_ylim(1.1 * min(values), 1.1 * max(values) or 1)
        view.tick_params(labelsize=7.5)
        view.spines[["top", "right"]].set_visible(False)
        view.grid(axis="y", color="0.9")
        view.legend(fontsize=7, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return rendered(figure, dpi=200)
