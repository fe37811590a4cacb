"""Shows a comparison: a linked slice view for each contender, or a cohort's plot and table."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import qt
import slicer

from MultiModalSegLib.labels.choices import REFERENCE

from . import geometry, layouts
from .comparison import Comparison

_VIEW_GROUP = 80417  # Linking acts within a group, so the user's own views do not move.
_NARROWEST_MM = 80
_NO_MARKUP = str.maketrans({"<": "\u2039", ">": "\u203a", "&": "\uff06"})  # A view's label renders HTML.


class ComparisonViews:
    """Whatever it changes outside its own views, `leave` puts back."""

    def __init__(self, on_leave: Callable[[], None]) -> None:
        self._on_leave = on_leave
        self._views: list[Any] = []
        self._comparison: Comparison | None = None
        self._observers: list[int] = []
        self._resized = qt.QTimer()
        self._resized.setSingleShot(True)
        self._resized.connect("timeout()", self._match_zoom)

    @property
    def shown(self) -> Comparison | None:
        return self._comparison if layouts.is_borrowed() else None

    def show(self, comparison: Comparison, errors: bool) -> None:
        """The slice and zoom stay if this comparison is already on show."""
        if self.shown != comparison:
            self._comparison = comparison
            if comparison.is_cohort:
                self._arrange_cohort(comparison)
            else:
                self._arrange_slices(comparison)
        if not self._observers:
            # So that a scene is saved, and the next one opened, in the user's own layout.
            scene = slicer.mrmlScene
            events = (scene.StartCloseEvent, scene.StartImportEvent, scene.StartSaveEvent)
            self._observers = [scene.AddObserver(event, self._on_scene_event) for event in events]
        layouts.deal_out({} if comparison.is_cohort else self._places(comparison, errors))

    def go_to(self, table_row: int) -> bool:
        """Show the row's worst error or, for a cohort, its structure's plot. False if there is none."""
        comparison = self.shown
        if comparison is None:
            return False
        if comparison.is_cohort:
            chart = comparison.node("Chart", comparison.structure_at(table_row))
            self._views[0].SetPlotChartNodeID(_id(chart))
            return chart is not None
        point = comparison.worst_ras(table_row)
        if point is not None:
            self._jump(point)
        return point is not None

    def leave(self) -> None:
        for tag in self._observers:
            slicer.mrmlScene.RemoveObserver(tag)
        self._resized.stop()
        layouts.give_back()
        self._comparison, self._views, self._observers = None, [], []

    def _on_scene_event(self, *_: Any) -> None:
        self.leave()
        self._on_leave()

    def _arrange_cohort(self, comparison: Comparison) -> None:
        self._views = plot, table = layouts.borrow([["vtkMRMLPlotViewNode"], ["vtkMRMLTableViewNode"]])
        plot.SetPlotChartNodeID(_id(comparison.node("Chart")))
        table.SetTableNodeID(_id(comparison.node("Cases")))

    def _arrange_slices(self, comparison: Comparison) -> None:
        names, scan = comparison.contenders, comparison.node("Scan")
        width = len(names) if len(names) <= 3 else math.ceil(math.sqrt(len(names)))
        rows = [["vtkMRMLSliceNode"] * len(names[at : at + width]) for at in range(0, len(names), width)]
        self._views = layouts.borrow(rows)
        for view, name in zip(self._views, names, strict=True):
            view.SetLayoutLabel(name.translate(_NO_MARKUP))
            view.SetViewGroup(_VIEW_GROUP)
            view.SetOrientation("Axial")
            logic = slicer.app.applicationLogic().GetSliceLogic(view)
            layers = logic.GetSliceCompositeNode()
            layers.SetBackgroundVolumeID(_id(scan))  # One node in all, hence one contrast.
            layers.SetForegroundVolumeID(None)
            layers.SetLabelVolumeID(None)
            layers.SetDoPropagateVolumeSelection(False)
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)
            logic.FitSliceToAll()
        labels = filter(None, (comparison.node("Labels", name) for name in (REFERENCE, *names)))
        box = next((box for node in labels if (box := geometry.labelled_box_ras(node)) is not None), None)
        if box is not None:
            self._jump(box.mean(axis=0).tolist())
            columns, rows, _ = self._views[0].GetDimensions()
            side_mm = max(1.5 * np.ptp(box, axis=0).max(), _NARROWEST_MM)
            _zoom(self._views[0], side_mm * max(columns / max(rows, 1), 1))
        self._match_zoom()
        self._resized.start()  # New views get their size from the event loop.

    def _match_zoom(self) -> None:
        slices = [view for view in self._views if view.IsA("vtkMRMLSliceNode")]
        for view in slices[1:]:
            _zoom(view, slices[0].GetFieldOfView()[0])

    def _jump(self, point_ras: Sequence[float]) -> None:
        for view in self._views:
            view.JumpSliceByCentering(*point_ras)

    def _places(self, comparison: Comparison, errors: bool) -> dict[Any, list[Any]]:
        """The views of each segmentation."""
        places: dict[Any, list[Any]] = {}
        for view, name in zip(self._views, comparison.contenders, strict=True):
            error_map = comparison.node("Errors", name) or comparison.node("Disagreement")
            labels = [comparison.node("Labels", source) for source in (name, REFERENCE)]
            # Most errors are a voxel thick, and the reference's outline would cover them.
            for node in filter(None, [error_map] if errors else labels):
                places.setdefault(node, []).append(view)
        return places


def _zoom(view: Any, width_mm: float) -> None:
    columns, rows, _ = view.GetDimensions()
    view.SetFieldOfView(width_mm, width_mm * rows / max(columns, 1), view.GetFieldOfView()[2])


def _id(node: Any) -> str | None:
    return node.GetID() if node else None
