"""The function of a result with phases: its figures, its volume curves, and the buttons that play it."""

from typing import TYPE_CHECKING, Any

import qt

from MultiModalSegLib.data.task import Task

from ...measurer import shared_measurer
from ...measuring import notes_on
from ...scene import sequences
from ...scene.result import Result
from ..figure_table import FigureTable, Row
from ..plots import LINE, plot_in

if TYPE_CHECKING:
    from MultiModalSegLib.measures.function import Function

_HEIGHT, _LEFT, _TOP = 120, 50, 8


class FunctionView:
    def __init__(self) -> None:
        self._result: Result | None = None
        self._function: Function | None = None
        self.widget, self.table, self.plot, self.caption = (
            qt.QWidget(),
            qt.QTableWidget(),
            qt.QLabel(),
            qt.QLabel(),
        )
        self.play, self.diastole, self.systole = map(qt.QPushButton, ("Play", "Diastole", "Systole"))
        self._figures = FigureTable(self.table)
        self.plot.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.caption.wordWrap = True
        self.play.checkable = True
        buttons, layout = qt.QHBoxLayout(), qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for button in (self.play, self.diastole, self.systole):
            buttons.addWidget(button)
        for widget in (self.table, self.plot):
            layout.addWidget(widget)
        layout.addLayout(buttons)
        layout.addWidget(self.caption)
        self.diastole.toolTip, self.systole.toolTip = "Stop at end-diastole.", "Stop at end-systole."
        self.play.connect("clicked(bool)", self._on_play)
        self.diastole.connect("clicked()", lambda: self._stop_at("ed_phase"))
        self.systole.connect("clicked()", lambda: self._stop_at("es_phase"))
        self.widget.visible = False

    def show(self, result: Result | None) -> None:
        status = shared_measurer().status(result) if result and result.has_phases else None
        self._result, self._function = result, status.figures.function if status and status.figures else None
        function = self._function
        self.widget.visible = function is not None
        if not (result and status and function):
            return
        from MultiModalSegLib.measures.body import body_of  # SciPy would slow Slicer's start
        from MultiModalSegLib.reports.function_tables import function_table, phase_text

        body = body_of(None, *result.body) if all(result.body) else None
        warnings = [note for note in notes_on(result, status.figures) if note.is_warning]
        titles, *rows = function_table(
            function, {note.subject for note in warnings}, body.surface_m2 if body else None
        )
        self._figures.show(titles, list(map(Row, rows)))
        self.table.enabled = status.is_current or not status.errors
        self.caption.text = f"The volumes below are those of {phase_text(function)}."
        self.play.checked = sequences.is_playing(result.node)
        self.diastole.visible = self.systole.visible = bool(function.ventricles)
        _draw_curves(self.plot, function, result.task, sequences.phase_on_show(result.node))

    def _on_play(self, playing: bool) -> None:
        assert self._result
        sequences.play(self._result.node, playing)

    def _stop_at(self, which: str) -> None:
        assert self._result
        assert self._function
        sequences.show_phase(self._result.node, getattr(self._function.ventricles[0], which))
        self.show(self._result)


def _draw_curves(label: Any, function: "Function", task: Task, phase: int) -> None:
    """In the segments' colours, from 0 ml, with a line at the phase on show."""
    highest = max(max(ml) for ml in function.curves_ml.values()) or 1
    shares = [index / (function.phases - 1) for index in range(function.phases)]
    with plot_in(label, _HEIGHT, _LEFT, _TOP, highest, "{:.0f} ml") as plot:
        for one in function.ventricles[:1]:
            for name, number in (("ED", one.ed_phase), ("ES", one.es_phase)):
                plot.write(name, plot.x_of(shares[number - 1]) - 12, _HEIGHT - LINE, 24, qt.Qt.AlignHCenter)
        now = plot.x_of((phase - 1) / (function.phases - 1))
        plot.painter.setPen(plot.ink)
        plot.painter.drawLine(now, _TOP, now, _TOP + plot.down)
        for name, curve_ml in function.curves_ml.items():
            places = [(share, ml / highest) for share, ml in zip(shares, curve_ml, strict=True)]
            plot.curve(places, qt.QColor(*task.as_structure(name).colour))
