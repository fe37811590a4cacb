"""Function over the phases as tables of text, for the terminal, the panel and reports."""

from collections.abc import Collection

from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.measures.function import Function
from MultiModalSegLib.reports.measure_tables import Cells


def function_table(
    function: Function, warned: Collection[str] = (), surface_m2: float | None = None
) -> Cells:
    """A column for each ventricle. Without ventricles, each structure's range of volumes."""
    if not function.ventricles:
        ranges = [(name, f"{min(ml):.1f}", f"{max(ml):.1f}") for name, ml in function.curves_ml.items()]
        return [("Structure", "Least (ml)", "Most (ml)"), *ranges]

    def volume(ml: float) -> str:
        return f"{ml:.1f} ({ml / surface_m2:.1f})" if surface_m2 else f"{ml:.1f}"

    unit = "ml (ml/m²)" if surface_m2 else "ml"
    titles = (
        "Ventricle",
        "Ejection fraction, %",
        f"End-diastolic volume, {unit}",
        f"End-systolic volume, {unit}",
    )
    columns: Cells = [(*titles, f"Stroke volume, {unit}", "Phases of diastole, systole")]
    columns += [
        (
            f"{one.structure} {WARNED}" if one.structure in warned else one.structure,
            f"{one.ef_percent:.1f}",
            *map(volume, (one.edv_ml, one.esv_ml, one.sv_ml)),
            f"{one.ed_phase}, {one.es_phase}",
        )
        for one in function.ventricles
    ]
    return list(zip(*columns, strict=True))


def phase_text(function: Function) -> str:
    """Says which phase the other figures and the pictures are of."""
    which = ", end-diastole" if function.ventricles else ""
    return f"phase {function.phase} of {function.phases}{which}"
