"""Measures as tables of text, for the terminal and for reports."""

from collections.abc import Callable, Collection, Sequence

from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.measures.rows import Measure

Cells = list[tuple[str, ...]]  # the headings, then the rows
_SMALLEST_LISTED_ML = 0.05


def structure_table(measures: Sequence[Measure], warned: Collection[str] = ()) -> Cells:
    return _filled(
        [row for row in measures if not row.lesion],
        {
            "Structure": lambda row: f"{row.title} {WARNED}" if row.structure in warned else row.title,
            "Volume (ml)": lambda row: figure(row.volume_ml, row.at_least),
            "ml/m²": lambda row: figure(row.volume_ml_per_m2, row.at_least),
            "Mass (g)": lambda row: figure(row.mass_g, row.at_least),
            "g/m²": lambda row: figure(row.mass_g_per_m2, row.at_least),
            "Lesions": lambda row: "" if row.lesions is None else str(row.lesions),
        },
    )


def lesion_table(measures: Sequence[Measure], size_rule: str, most_each: int) -> tuple[Cells, str]:
    """Return the largest lesions of each structure, and a sentence on the others if there are any."""
    listed = [
        row
        for row in measures
        if row.lesion
        and row.lesion <= most_each
        and (row.lesion == 1 or row.volume_ml >= _SMALLEST_LISTED_ML)
    ]
    cells = _filled(
        listed,
        {
            "Lesion": lambda row: f"{row.title} {row.lesion}",
            "Side": lambda row: row.side or "unknown",
            "Volume (ml)": lambda row: figure(row.volume_ml, row.at_least),
            "Diameters (mm)": diameters_text,
            "Product (mm²)": lambda row: f"{row.product_mm2:.0f}",
            "Centre (LPS mm)": lambda row: ", ".join(str(round(mm)) for mm in row.centre_lps_mm or ()),
            size_rule: lambda row: {True: "measurable", False: "not measurable", None: ""}[row.measurable],
        },
    )
    others = []
    for whole in (row for row in measures if row.lesions):
        own = [row for row in listed if row.structure == whole.structure]
        if more := (whole.lesions or 0) - len(own):
            ml = whole.volume_ml - sum(row.volume_ml for row in own)
            large = sum(
                bool(r.measurable) for r in measures if r.structure == whole.structure and r not in own
            )
            also = f", {large} measurable" if large else ""
            others.append(f"{more} of {whole.title.lower()} ({figure(ml)} ml{also})")
    return cells, f"Smaller lesions, not listed: {'; '.join(others)}." if others else ""


def diameters_text(lesion: Measure) -> str:
    return f"{lesion.longest_mm:.1f} x {lesion.perpendicular_mm:.1f}"


def figure(value: float | None, at_least: bool = False) -> str:
    if value is None:
        return ""
    text = "<0.01" if 0 < value < 0.005 else f"{value:.2f}" if 0 < value < 1 else f"{value:.1f}"
    return f"at least {text}" if at_least else text


def _filled(rows: Sequence[Measure], columns: dict[str, Callable[[Measure], str]]) -> Cells:
    """Leave out the columns that no row fills."""
    texts = [[heading, *map(cell, rows)] for heading, cell in columns.items()]
    return list(zip(*(column for column in texts if any(column[1:])), strict=True))
