"""What a case's report shows of a scan with phases: both ends of the beat, the curves and the function."""

from collections.abc import Collection
from dataclasses import replace

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.measures.function import Function
from MultiModalSegLib.reports.function_tables import function_table, phase_text
from MultiModalSegLib.reports.page import Curve, Page, Pictures, Plot, Plots, Table

_MOST_TICKS = 15
_METHOD = (
    "Volumes are sums of voxels. Each ventricle's end-diastole (ED) and end-systole (ES) are the phases of "
    "its largest and its smallest volume."
)


def page_over_phases(
    page: Page,
    function: Function,
    task: Task,
    systole: Pictures | None,
    warned: Collection[str],
    surface_m2: float | None,
) -> Page:
    """`page` is that of the phase which stands for all, and `systole` has its pictures at end-systole."""
    pictures, volumes, *rest = page.blocks
    assert isinstance(pictures, Pictures)
    assert isinstance(volumes, Table)
    rows = [(pictures, f"{'ED, phase' if function.ventricles else 'Phase'} {function.phase}")]
    rows += [(systole, f"ES, phase {function.ventricles[0].es_phase}")] if systole else []
    tiles = [replace(one, caption=f"{when}. {one.caption}") for own, when in rows for one in own.pictures]
    blocks = (
        Table("Function", tuple(function_table(function, warned, surface_m2))),
        Plots((_plot(function, task),)),
        replace(pictures, pictures=tuple(tiles)),
        replace(volumes, title=f"{volumes.title} in {phase_text(function)}"),
    )
    small_print = (_METHOD, *page.small_print) if function.ventricles else page.small_print
    return replace(page, blocks=(*blocks, *rest), small_print=small_print)


def _plot(function: Function, task: Task) -> Plot:
    numbers = tuple(range(1, function.phases + 1))
    curves = tuple(
        Curve(task.title_of(name), task.as_structure(name).colour, numbers, ml)
        for name, ml in function.curves_ml.items()
        if any(ml)
    )
    ticks = tuple((number, str(number)) for number in numbers[:: function.phases // _MOST_TICKS + 1])
    marks = tuple(
        mark for one in function.ventricles[:1] for mark in ((one.ed_phase, "ED"), (one.es_phase, "ES"))
    )
    return Plot("Volume curves", "Phase", "ml", curves, ticks, marks)
