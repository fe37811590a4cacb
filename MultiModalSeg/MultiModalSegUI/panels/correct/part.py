"""Correct: the button, its choices, and the clicks that wait for the worker."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import qt
import slicer

from MultiModalSegLib.correction.reach import clickable_names
from MultiModalSegLib.data.clicks import Click, Place
from MultiModalSegLib.messages import InputError

from ... import timers
from ...correcting import Correction, to_world
from ...measurer import shared_measurer
from ...runner import Runner
from ...runtime.worker import CANCELLED, Outcome
from ...scene import sequences
from ...scene.result import Result
from ..fields import KeyedBox, load_panel
from ..launcher import Launcher
from ..run_status import set_message
from ..styling import ERROR_STYLE
from ..wording import MEASURE, error_text, worded
from .pointer import Pointer

_HOW = "Click or drag in a slice view. Ctrl swaps Add and Remove."
_QUIET_MS = 1000


class CorrectPart:
    def __init__(self, runner: Runner, launcher: Launcher) -> None:
        self._runner, self._launcher = runner, launcher
        self.widget, self.ui = load_panel("CorrectPart")
        ui = self.ui
        self._result: Result | None = None
        self._unfinished: Result | None = None  # it waits for its marks and surfaces
        self._corrections: dict[Any, Correction] = {}
        self._waiting: deque[Click | Callable[[], None]] = deque()  # Undo and Redo take their turn too.
        self._is_working = False
        self._chosen = ""
        self._pointer = Pointer(self._on_stroke)
        self._targets = KeyedBox(ui.targetBox, self._choose)
        self._finishing = timers.single_shot(self._finish)
        self._storing = timers.single_shot(self._store, _QUIET_MS)
        self._shortcuts: list[Any] = []
        ui.correctError.styleSheet = ERROR_STYLE
        ui.correctButton.connect("clicked(bool)", lambda on: self._start() if on else self.stop())
        ui.undoButton.connect("clicked()", self._undo)
        ui.redoButton.connect("clicked()", self._redo)
        if layouts := slicer.app.layoutManager():
            layouts.connect("layoutChanged(int)", self._on_layout)
        slicer.app.connect("aboutToQuit()", self.close)
        self._say()

    @property
    def busy(self) -> bool:
        return self._is_working or bool(self._waiting) or self._finishing.active

    def show(self, result: Result | None) -> None:
        if not result or not self._result or result.node is not self._result.node:
            self.stop()
            self._say()
        self._result = result
        for node in [node for node in self._corrections if not slicer.mrmlScene.IsNodePresent(node)]:
            self._corrections.pop(node).close()
        if result:
            with suppress(InputError):  # It is told if the user tries to correct.
                self._correction(result).forget_other_phase(result)
            self._storing.start()
        self._refresh()

    def stop(self) -> None:
        """Give the mouse back to Slicer. A click that is under way still arrives."""
        self._waiting.clear()
        self._pointer.stop()
        if self._shortcuts:
            self._say()
            self._storing.start()
        for shortcut in self._shortcuts:
            shortcut.enabled = False
            shortcut.deleteLater()
        self._shortcuts = []
        self._refresh()

    def close(self) -> None:
        """The application outlives the widgets, so its signals must not come here again."""
        slicer.app.disconnect("aboutToQuit()", self.close)
        if layouts := slicer.app.layoutManager():
            layouts.disconnect("layoutChanged(int)", self._on_layout)
        self.stop()
        self._storing.stop()
        for correction in self._corrections.values():
            correction.close()

    def _correction(self, result: Result) -> Correction:
        if result.node not in self._corrections:
            self._corrections[result.node] = Correction(result)
        return self._corrections[result.node]

    def _start(self) -> None:
        self._say()
        if self._is_open():
            self._take_mouse()
        self._refresh()

    def _is_open(self) -> bool:
        """If the scans are not ready, it has them prepared, and the waiting clicks then go on."""
        assert self._result
        result = self._result
        sequences.play(result.node, False)  # or the prepared phase would be gone before it is ready
        try:
            correction = self._correction(result)
            if correction.is_open(result):
                return True
        except InputError as error:
            self.stop()
            self._say(error=error_text(error, MEASURE))
            return False
        waiting = list(self._waiting)
        self.stop()

        def on_open(_: object) -> None:
            if self._result and self._result.node is result.node and self.widget.visible:
                self._start()
                self._waiting += waiting
                self._work()

        self._launcher.start(partial(correction.open_plan, result), on_open)
        return False

    def _take_mouse(self) -> None:
        assert self._result
        self._result.node.SetDisplayVisibility(True)
        self._pointer.start()
        shared_measurer().warm_up()
        keys = {"Ctrl+Z": self._undo, "Ctrl+Y": self._redo, "Ctrl+Shift+Z": self._redo, "Esc": self.stop}
        for key, action in keys.items():
            self._shortcuts.append(qt.QShortcut(qt.QKeySequence(key), self.widget.window()))
            self._shortcuts[-1].connect("activated()", action)
        self._say(_HOW)

    def _on_layout(self) -> None:
        if self._shortcuts:
            self._pointer.start()

    def _choose(self, name: str) -> None:
        self._chosen = name

    def _on_stroke(self, places: tuple[Place, ...], swapped: bool) -> None:
        self._take_turn(
            Click("add" if self.ui.addClickButton.checked != swapped else "remove", self._chosen, places)
        )

    def _undo(self) -> None:
        self._take_turn(partial(self._step, redo=False))

    def _redo(self) -> None:
        self._take_turn(partial(self._step, redo=True))

    def _take_turn(self, work: Click | Callable[[], None]) -> None:
        self._waiting.append(work)
        self._work()

    def _work(self) -> None:
        while self._waiting and not self._is_working and self._is_open():
            work = self._waiting.popleft()
            if isinstance(work, Click):
                self._send(work)
            else:
                work()
        self._refresh()

    def _step(self, redo: bool) -> None:
        assert self._result
        history = self._correction(self._result).history
        assert history
        if redo:
            history.redo()
        else:
            history.undo()
        self._say(_HOW)
        self._changed(self._result)

    def _send(self, click: Click) -> None:
        assert self._result
        plan = partial(self._correction(self._result).click_plan, self._result, click)
        try:
            self._runner.start(plan, partial(self._on_end, self._result, click))
            self._is_working = True
        except (InputError, OSError) as error:
            is_outside = isinstance(error, InputError) and error.notes[0].code == "click-outside"
            self._say(error="That place is outside the scan." if is_outside else error_text(error, MEASURE))

    def _on_end(self, result: Result, click: Click, outcome: Outcome) -> None:
        self._is_working = False
        if outcome.errors:
            self._waiting.clear()
            self._say(error="" if outcome is CANCELLED else worded(outcome.errors, MEASURE))
        else:
            kept = " What you changed by hand is kept." if outcome.value.on_painting else ""
            self._say(f"{'Added' if click.adds else 'Removed'} {outcome.value.ml:.2f} ml.{kept}")
            self._changed(result)
        self._work()

    def _changed(self, result: Result) -> None:
        self._pointer.redraw()
        if self._unfinished and self._unfinished.node is not result.node:
            self._finish()
        self._unfinished = result
        self._finishing.start()

    def _finish(self) -> None:
        result, self._unfinished = self._unfinished, None
        correction = self._corrections.get(result.node) if result else None
        if result and correction and correction.history:
            correction.history.mark(to_world(result))
            correction.history.painting.values.update_surfaces()

    def _store(self) -> None:
        """While the clicks have the mouse, nothing is painted."""
        correction = self._result and self._corrections.get(self._result.node)
        with suppress(InputError):
            if correction and correction.history and not self._shortcuts:
                correction.history.painting.store()

    def _say(self, status: str = "", error: str = "") -> None:
        set_message(self.ui.correctStatus, status)
        set_message(self.ui.correctError, error)

    def _refresh(self) -> None:
        ui, result, is_on = self.ui, self._result, bool(self._shortcuts)
        ui.correctButton.checked = ui.correctArea.visible = ui.targetBox.visible = is_on
        ui.correctButton.enabled = not self._launcher.busy
        correction = self._corrections.get(result.node) if result else None
        if not (is_on and result and correction and correction.history and correction.opened):
            return
        task = result.task
        titles = {one.name: one.title for one in task.regions} | {s.name: s.title for s in task.structures}
        names = clickable_names(task, correction.opened.undivided)
        offered = {name: title for name, title in titles.items() if name in names}
        self._chosen = self._chosen if self._chosen in offered else next(iter(offered))
        self._targets.show(offered, self._chosen)
        ui.undoButton.enabled, ui.redoButton.enabled = (
            bool(correction.history.clicks),
            correction.history.can_redo,
        )
