"""What an inspection finds, and a plot of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from MultiModalSegLib.inspection.kernels import KernelSimilarity
from MultiModalSegLib.inspection.tracing import Activation

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class DeadActivations:
    member: str
    case: str
    layers: tuple[Activation, ...]


@dataclass(frozen=True)
class KernelComparison:
    between: str
    layers: tuple[KernelSimilarity, ...]


@dataclass(frozen=True)
class Inspection:
    model: str
    network: str
    members: int
    parameters: int  # of one member
    multiply_adds_per_voxel: float  # of one member and stream, in its convolutions
    receptive_field_zyx: tuple[int, ...]
    receptive_field_zyx_mm: tuple[float, ...] | None  # None for a model that keeps each scan's own spacing
    normalises_over_window: bool
    dead: tuple[DeadActivations, ...]
    kernels: tuple[KernelComparison, ...]


def inspection_figure(inspection: Inspection) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from MultiModalSegLib.reports.overlay import literal

    panels = bool(inspection.dead) + len(inspection.kernels)
    figure = Figure(figsize=(10, 3.2 * panels), layout="constrained")
    views = list(figure.subplots(panels, squeeze=False)[:, 0])
    for view in views:
        view.set_xlabel("Layer, in the order that they run")
        view.xaxis.set_major_locator(MaxNLocator(integer=True))
    if inspection.dead:
        view, width = views.pop(0), 0.8 / len(inspection.dead)
        bars = [
            view.bar(
                [number + 0.6 + width * (place + 0.5) for number in range(len(run.layers))],
                [layer.dead for layer in run.layers],
                width,
            )
            for place, run in enumerate(inspection.dead)
        ]
        view.legend(bars, [literal(f"{run.case}, {run.member}") for run in inspection.dead], fontsize=8)
        view.set(title=literal(f"Dead activations in {inspection.model}"), ylabel="Dead channels")
        view.set_ylim(0, max(view.get_ylim()[1], 1))
        view.yaxis.set_major_locator(MaxNLocator(integer=True))
    for view, comparison in zip(views, inspection.kernels, strict=True):
        numbers = range(1, len(comparison.layers) + 1)
        for key, style, label in (
            ("matched", "o-", "Matched filters"),
            ("by_chance", "k:", "The same by chance"),
            ("spatial", "s-", "Spatial patterns"),
        ):
            values = [getattr(layer, key) for layer in comparison.layers]
            view.plot(numbers, [float("nan") if v is None else v for v in values], style, label=label, ms=4)
        view.set(title=literal(f"Kernel similarity between {comparison.between}"), ylabel="Similarity")
        view.legend(fontsize=8)
    return figure
