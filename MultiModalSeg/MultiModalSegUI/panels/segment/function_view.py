"""The function of a result with phases: its figures, its volume curves, and the buttons that play it."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import qt

from MultiModalSegLib.data.task import Task

from ...measurer import shared_measurer
from ...measuring import notes_on
from ...scene import sequences
from ...scene.result import Result
from ..figure_table import FigureTable, Row
from ..train.line_plot import LINE, text_colour, write_text

if TYPE_CHECKING:
    from MultiModalSegLib.measures.function import Function

_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 120, 50, 10, 8, 18
_GRID = (128, 128, 128, 110)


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
    width, ink = max(label.width, 120), text_colour(label)
    across, down = width - _LEFT - _RIGHT, _HEIGHT - _TOP - _BOTTOM
    highest = max(max(ml) for ml in function.curves_ml.values()) or 1

    def x_of(number: int) -> int:
        return round(_LEFT + across * (number - 1) / (function.phases - 1))

    picture = qt.QPixmap(width, _HEIGHT)
    picture.fill(qt.QColor(0, 0, 0, 0))
    painter = qt.QPainter(picture)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        font = qt.QFont()
        font.setPixelSize(LINE - 4)
        painter.setFont(font)
        for share in (0, 0.5, 1):
            y = round(_TOP + down * (1 - share))
            painter.setPen(qt.QColor(*_GRID))
            painter.drawLine(_LEFT, y, _LEFT + across, y)
            write_text(
                painter, ink, f"{share * highest:.0f} ml", 0, y - LINE // 2, _LEFT - 4, qt.Qt.AlignRight
            )
        for one in function.ventricles[:1]:
            for name, number in (("ED", one.ed_phase), ("ES", one.es_phase)):
                write_text(painter, ink, name, x_of(number) - 12, _HEIGHT - LINE, 24, qt.Qt.AlignHCenter)
        painter.setPen(ink)
        painter.drawLine(x_of(phase), _TOP, x_of(phase), _TOP + down)
        for name, ml in function.curves_ml.items():
            pen = qt.QPen(qt.QColor(*task.as_structure(name).colour))
            pen.setWidth(2)
            painter.setPen(pen)
            places = [qt.QPointF(x_of(n), _TOP + down * (1 - one / highest)) for n, one in enumerate(ml, 1)]
            for start, end in pairwise(places):
                painter.drawLine(start, end)
    finally:
        painter.end()
    label.setPixmap(picture)
