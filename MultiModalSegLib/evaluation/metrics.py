"""The metrics by name, and Dice. Interfaces import this to label their columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np

Row = dict[str, Any]  # one structure of one case: its names, then a number or None for each metric
WARNED = "(!)"  # beside a figure that a warning affects
HD95_DEFINITION = "HD95 is the larger of the two directed 95th percentiles over surface voxels, as in MONAI."
SURFACE_DICE_DEFINITION = (
    "Surface Dice is the share of both surfaces' voxels within 1 mm of the other. It counts voxels, and is "
    "usually 0.02 to 0.08 lower than the area-weighted surface Dice of Nikolov et al."
)


@dataclass(frozen=True)
class Metric:
    key: str
    title: str
    best: Literal["high", "low", "zero"] | None  # None for what describes, and does not judge
    decimals: int
    definition: str = ""  # where tools differ

    def text(self, value: float | None) -> str:
        return "-" if value is None else f"{value:z.{self.decimals}f}"

    def span(self, low: float | None, high: float | None) -> str:
        return "-" if low is None else f"{self.text(low)} to {self.text(high)}"

    def cell(self, row: Row, text: str | None = None) -> str:
        """The row's figure, or `text` in its place, marked if it is a lower bound or has a warning."""
        text = text or self.text(row[self.key])
        if row.get("at_least") and self.key == "predicted_ml":
            return f"at least {text}"
        is_affected = row.get("warning") or row.get("at_least")  # a region has no warning of its own
        return f"{text} {WARNED}" if is_affected and text != "-" else text

    def badness(self, value: float) -> float:
        return {"high": -value, "zero": abs(value)}.get(self.best or "", value)


WHOLE_METRICS = (
    Metric("dice", "Dice", "high", 3),
    Metric("hd_mm", "HD (mm)", "low", 1),
    Metric("hd95_mm", "HD95 (mm)", "low", 1, HD95_DEFINITION),
    Metric("msd_mm", "Mean surface distance (mm)", "low", 2),
    Metric("surface_dice", "Surface Dice", "high", 3, SURFACE_DICE_DEFINITION),
    Metric("sensitivity", "Sensitivity", "high", 3),
    Metric("precision", "Precision", "high", 3),
    Metric("predicted_ml", "Predicted (ml)", None, 2),
    Metric("reference_ml", "Reference (ml)", None, 2),
    Metric("difference_ml", "Difference (ml)", "zero", 2),
)
LESION_METRICS = (
    Metric("lesion_dice", "Lesion-wise Dice", "high", 3, "Lesions are scored by the rules of BraTS 2023."),
    Metric("lesion_hd95_mm", "Lesion-wise HD95 (mm)", "low", 1),
    Metric("lesion_recall", "Lesion recall", "high", 3),
    Metric("lesions", "Lesions", None, 1),
    Metric("lesions_missed", "Missed lesions", "low", 1),
    Metric("lesions_false", "False lesions", "low", 1),
)
METRICS = {metric.key: metric for metric in WHOLE_METRICS + LESION_METRICS}


def dice(predicted: "np.ndarray", reference: "np.ndarray") -> float:
    """Of two boolean masks; 1 where both are empty."""
    from numpy import count_nonzero  # the command sets up NumPy's threads before it loads

    sizes = count_nonzero(predicted) + count_nonzero(reference)
    return float(2 * count_nonzero(predicted & reference) / sizes) if sizes else 1.0
