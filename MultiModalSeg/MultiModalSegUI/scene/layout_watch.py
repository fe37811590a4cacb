"""Notices when views that have borrowed the layout must go."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk

from .. import timers
from . import layouts


class LayoutWatch:
    """Calls `leave`, then `on_leave` when the scene closes or gains another, or the user picks a layout."""

    def __init__(self, leave: Callable[[], None], on_leave: Callable[[], None]) -> None:
        self._calls = leave, on_leave
        self._observers: list[tuple[Any, int]] = []
        self._layout_changed = timers.single_shot(lambda: None if layouts.is_borrowed() else self._report())

    def start(self) -> None:
        if not self._observers:
            scene = slicer.mrmlScene
            watched = (
                (scene, scene.StartCloseEvent, self._report),
                (scene, scene.StartImportEvent, self._report),
                (
                    layouts.layout_node(),
                    vtk.vtkCommand.ModifiedEvent,
                    lambda *_: self._layout_changed.start(),
                ),
            )
            self._observers = [
                (subject, subject.AddObserver(event, call)) for subject, event, call in watched
            ]

    def stop(self) -> None:
        for subject, tag in self._observers:
            subject.RemoveObserver(tag)
        self._observers = []
        self._layout_changed.stop()

    def _report(self, *_: Any) -> None:
        for call in self._calls:
            call()
