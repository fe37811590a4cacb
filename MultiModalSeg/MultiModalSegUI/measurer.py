"""Keeps each result's measures up with its edits, in whichever module they are made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import slicer
import vtk

from MultiModalSegLib.messages import InputError, Note

from . import measuring, timers
from .offer import read_offer
from .runner import Runner
from .runtime.worker import CANCELLED, Outcome, Worker
from .scene import figures, segment_voxels, sequences
from .scene.choices import Choices
from .scene.figures import Figures
from .scene.label_export import SEGMENTATION_CLASS
from .scene.result import Result

_PAUSE_MS = 60  # one stroke changes several segments, one after another
_LOOK_MS = 250
_NO_PACKAGES = Note("Measuring needs Python packages that are not installed yet.", level="error")


@dataclass(frozen=True)
class Status:
    figures: Figures | None  # the last that were taken
    is_current: bool
    errors: tuple[Note, ...] = ()  # why there are no current ones


class Measurer:
    """It has a small worker of its own, since the other one may be busy, or gone after a quiet spell."""

    def __init__(self) -> None:
        self._runner = Runner(Worker(measures_only=True))
        self._listeners: list[Callable[[], None]] = []
        self._observers: dict[Any, list[int]] = {}
        self._fingerprints: dict[Any, str] = {}
        self._stamps: dict[Any, object] = {}
        self._failures: dict[Any, tuple[str, tuple[Note, ...]]] = {}  # with the state that failed
        self._waiting: dict[Any, None] = {}
        self._timer = timers.single_shot(self._start_next, _PAUSE_MS)
        self._looking = timers.repeating(self._look, _LOOK_MS)
        for event, handle in (("NodeAddedEvent", self._watch), ("NodeRemovedEvent", self._forget)):
            slicer.mrmlScene.AddObserver(getattr(slicer.mrmlScene, event), _for_segmentations(handle))
        for node in slicer.util.getNodesByClass(SEGMENTATION_CLASS):
            self._watch(node)

    @property
    def busy(self) -> bool:
        self._look()
        return self._runner.busy or bool(self._waiting)

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def remove_listener(self, listener: Callable[[], None]) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    def status(self, result: Result) -> Status:
        """If the figures are not current, it sees to that, and tells the listeners."""
        self._look()
        status = self._status(result)
        if not status.is_current and not status.errors and result.node not in self._waiting:
            self._enqueue(result.node)
        return status

    def warm_up(self) -> None:
        self._runner.worker.warm_up()

    def stop(self) -> None:
        self._waiting.clear()
        self._runner.cancel()
        self._runner.worker.stop()

    def _status(self, result: Result) -> Status:
        state, measured = self._state(result), figures.stored(result.node)
        if measured and measured.state == state:
            return Status(measured, True)
        failed_state, errors = self._failures.get(result.node, ("", ()))
        return Status(measured, False, errors if failed_state == state else ())

    def _state(self, result: Result) -> str:
        if result.node not in self._fingerprints:
            self._fingerprints[result.node] = result.fingerprint()
        return measuring.state_of(result, self._fingerprints[result.node])

    def _watch(self, node: Any) -> None:
        events = segment_voxels.content_events()
        self._observers[node] = [node.AddObserver(event, lambda *_: self._on_edit(node)) for event in events]
        self._looking.start()

    def _forget(self, node: Any) -> None:
        for tag in self._observers.pop(node, ()):
            node.RemoveObserver(tag)
        for kept in (self._fingerprints, self._stamps, self._failures, self._waiting):
            kept.pop(node, None)
        if not self._observers:
            self._looking.stop()

    def _look(self) -> None:
        for node in self._observers:
            stamp = segment_voxels.stamp(node)
            if self._stamps.setdefault(node, stamp) != stamp:
                self._on_edit(node)

    def _on_edit(self, node: Any) -> None:
        self._fingerprints.pop(node, None)
        self._stamps[node] = segment_voxels.stamp(node)
        is_turning = sequences.is_playing(node)  # each phase that comes on show looks like an edit
        if figures.table_of(node) and not is_turning and not slicer.mrmlScene.IsBatchProcessing():
            self._enqueue(node)

    def _enqueue(self, node: Any) -> None:
        self._waiting[node] = None
        self._timer.start()

    def _start_next(self) -> None:
        while self._waiting and not self._runner.busy:
            node = next(iter(self._waiting))
            del self._waiting[node]
            result = Result.of(node, _choices(), read_offer())
            status = self._status(result)
            if not status.is_current and not status.errors:
                self._measure(result)

    def _measure(self, result: Result) -> None:
        on_end = partial(self._on_end, result.node, self._state(result))
        try:
            if self._runner.worker.needs_packages():
                raise InputError.of([_NO_PACKAGES])
            self._runner.start(partial(measuring.measure_plan, result), on_end)
        except InputError as error:
            on_end(Outcome(errors=error.notes))
        except OSError as error:
            on_end(Outcome.of_fault(f"The labels could not be passed to the worker ({error})."))

    def _on_end(self, node: Any, state: str, outcome: Outcome) -> None:
        if outcome is CANCELLED:
            return
        if outcome.errors and node in self._observers:
            self._failures[node] = state, outcome.errors
            figures.mark_out_of_date(node)
        self._timer.start()
        for listener in self._listeners:
            listener()


@cache
def shared_measurer() -> Measurer:
    return Measurer()


def _choices() -> Choices:
    """A scene in which the module was never opened has none."""
    node = slicer.mrmlScene.GetSingletonNode("MultiModalSeg", "vtkMRMLScriptedModuleNode")
    return Choices(node or slicer.vtkMRMLScriptedModuleNode())


def _for_segmentations(handle: Callable[[Any], None]) -> Any:
    @vtk.calldata_type(vtk.VTK_OBJECT)
    def observer(scene: Any, event: str, node: Any) -> None:
        if node.IsA(SEGMENTATION_CLASS):
            handle(node)

    return observer
