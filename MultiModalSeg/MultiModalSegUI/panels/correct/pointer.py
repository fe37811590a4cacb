"""Takes the left mouse button in the slice views, for clicks and scribbles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
import slicer
import vtk

from MultiModalSegLib.data.clicks import Place

_DRAG_PIXELS = 5  # a hand that moves less than this has clicked
_BEFORE_SLICERS_OWN = 1.0
_STROKE_COLOUR = (1.0, 1.0, 1.0)


class Pointer:
    """`on_stroke` gets the places in LPS mm, one for a click, and whether Ctrl was held."""

    def __init__(self, on_stroke: Callable[[tuple[Place, ...], bool], None]) -> None:
        self._on_stroke = on_stroke
        self._observers: list[tuple[Any, int]] = []
        self._views: list[Any] = []
        self._pixels: list[tuple[int, int]] = []
        self._places: list[Place] = []
        self._line: _Line | None = None

    def start(self) -> None:
        """Call it again when the layout has gained views."""
        self.stop()
        layouts = slicer.app.layoutManager()
        self._views = [layouts.sliceWidget(name).sliceView() for name in layouts.sliceViewNames()]
        handlers = {
            "LeftButtonPress": self._press,
            "MouseMove": self._move,
            "LeftButtonRelease": self._release,
        }
        handlers["LeftButtonDoubleClick"] = self._press  # or a quick second click would maximise the view
        for view in self._views:
            view.setDefaultViewCursor(qt.QCursor(qt.Qt.CrossCursor))
            view.setViewCursor(qt.QCursor(qt.Qt.CrossCursor))
            for event, handler in handlers.items():
                self._observe(view, f"{event}Event", partial(handler, view))

    def stop(self) -> None:
        self._end_stroke()
        for interactor, tag in self._observers:
            interactor.RemoveObserver(tag)
        for view in self._views:
            view.setDefaultViewCursor(qt.QCursor(qt.Qt.ArrowCursor))
            view.unsetViewCursor()
        self._observers, self._views = [], []

    def redraw(self) -> None:
        """At once, before the measures take their turn."""
        for view in self._views:
            if view.visible:
                view.forceRender()

    def _observe(self, view: Any, event: str, handle: Callable[[], bool]) -> None:
        """Slicer does not get the events for which `handle` returns True."""

        def observer(interactor: Any, event: str) -> None:
            interactor.GetCommand(tag).SetAbortFlag(handle())

        tag = view.interactor().AddObserver(event, observer, _BEFORE_SLICERS_OWN)
        self._observers.append((view.interactor(), tag))

    def _press(self, view: Any) -> bool:
        self._end_stroke()
        if view.interactor().GetShiftKey():  # With Shift, the button pans.
            return False
        self._line = _Line(view)
        return self._move(view)

    def _move(self, view: Any) -> bool:
        if not self._line or self._line.view is not view:
            return False
        pixel = view.interactor().GetEventPosition()
        if not self._pixels or np.hypot(*np.subtract(pixel, self._pixels[-1])) >= _DRAG_PIXELS:
            right, anterior, superior, _ = view.mrmlSliceNode().GetXYToRAS().MultiplyPoint((*pixel, 0, 1))
            self._pixels.append(pixel)
            self._places.append((-right, -anterior, superior))
            self._line.extend(pixel)
        return True

    def _release(self, view: Any) -> bool:
        if not self._move(view):
            return False
        places = tuple(self._places)
        self._end_stroke()
        self._on_stroke(places, bool(view.interactor().GetControlKey()))
        return True

    def _end_stroke(self) -> None:
        if self._line:
            self._line.remove()
        self._line, self._pixels, self._places = None, [], []


class _Line:
    """The scribble, while it is drawn."""

    def __init__(self, view: Any) -> None:
        self.view, self._points, self._source = view, vtk.vtkPoints(), vtk.vtkPolyLineSource()
        mapper, self._actor = vtk.vtkPolyDataMapper2D(), vtk.vtkActor2D()
        mapper.SetInputConnection(self._source.GetOutputPort())
        self._actor.SetMapper(mapper)
        self._actor.GetProperty().SetColor(_STROKE_COLOUR)
        self._actor.GetProperty().SetLineWidth(3)
        self._renderer = view.renderWindow().GetRenderers().GetFirstRenderer()

    def extend(self, pixel: tuple[int, int]) -> None:
        if self._points.InsertNextPoint(*pixel, 0):  # from the second point on
            self._source.SetPoints(self._points)
            self._source.Modified()
            self._renderer.AddViewProp(self._actor)
            self.view.scheduleRender()

    def remove(self) -> None:
        self._renderer.RemoveViewProp(self._actor)
        self.view.scheduleRender()
