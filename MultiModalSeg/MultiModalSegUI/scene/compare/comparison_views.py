"""Shows a comparison: a linked slice view for each model, or a cohort's plot and table."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from MultiModalSegLib.labels.choices import REFERENCE

from ... import timers
from .. import geometry, layouts
from ..layout_watch import LayoutWatch
from . import plots
from .comparison import SceneComparison

_VIEW_GROUP = 80417  # Linking acts within a group, so the user's own views do not move.
_NARROWEST_MM = 80
_ENOUGH_VOXELS = 10_000
_NO_MARKUP = str.maketrans({"<": "\u2039", ">": "\u203a", "&": "\uff06"})  # A view's label renders HTML.


class ComparisonViews:
    """Whatever it changes outside its own views, `leave` puts back."""

    def __init__(self, on_leave: Callable[[], None]) -> None:
        self._views: list[Any] = []
        self._comparison: SceneComparison | None = None
        self._point_ras: Sequence[float] | None = None
        # New views get their size from the event loop, and their sliders send them to 0 mm through it.
        self._settled = timers.single_shot(self._frame)
        self._watch = LayoutWatch(self.leave, on_leave)

    @property
    def shown(self) -> SceneComparison | None:
        return self._comparison if layouts.is_borrowed() else None

    def show(self, comparison: SceneComparison, errors: bool) -> None:
        """The slice and zoom stay if this comparison is already on show."""
        if self.shown != comparison:
            self._comparison, self._point_ras = comparison, None
            if comparison.is_cohort:
                self._arrange_cohort(comparison)
            else:
                self._arrange_slices(comparison)
        self._watch.start()
        layouts.deal_out({} if comparison.is_cohort else self._places(comparison, errors))

    def go_to(self, table_row: int) -> bool:
        """Show the row's worst error or, for a cohort, its structure's plot. False if there is none."""
        comparison = self.shown
        if comparison is None:
            return False
        if comparison.is_cohort:
            chart = comparison.node("Chart", comparison.structure_at(table_row))
            plots.show_chart(self._views[0], chart)
            return chart is not None
        self._point_ras = comparison.worst_ras(table_row)
        if self._point_ras is not None:
            self._jump(self._point_ras)
        return self._point_ras is not None

    def follow_theme(self) -> None:
        if self.shown and self.shown.is_cohort:
            plots.show_chart(self._views[0], self._views[0].GetPlotChartNode())

    def leave(self) -> None:
        self._watch.stop()
        self._settled.stop()
        self._comparison, self._views = None, []
        layouts.give_back()

    def _arrange_cohort(self, comparison: SceneComparison) -> None:
        self._views = plot, table = layouts.borrow([["vtkMRMLPlotViewNode"], ["vtkMRMLTableViewNode"]])
        plot.SetLayoutLabel("Dice")
        table.SetLayoutLabel("Cases")
        plots.show_chart(plot, comparison.node("Chart"))
        table.SetTableNodeID(_id(comparison.node("Cases")))

    def _arrange_slices(self, comparison: SceneComparison) -> None:
        names, scan = comparison.models, comparison.node("Scan")
        width = len(names) if len(names) <= 3 else math.ceil(math.sqrt(len(names)))
        rows = [["vtkMRMLSliceNode"] * len(names[at : at + width]) for at in range(0, len(names), width)]
        self._views = layouts.borrow(rows)
        for view, name in zip(self._views, names, strict=True):
            view.SetLayoutLabel(name.translate(_NO_MARKUP))
            view.SetViewGroup(_VIEW_GROUP)
            view.SetOrientation("Axial")
            layers = slicer.app.applicationLogic().GetSliceLogic(view).GetSliceCompositeNode()
            layers.SetBackgroundVolumeID(_id(scan))  # One node in all, hence one contrast.
            layers.SetForegroundVolumeID(None)
            layers.SetLabelVolumeID(None)
            layers.SetDoPropagateVolumeSelection(False)
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)
        self._settled.start()

    def _frame(self) -> None:
        """Centres all views on the labels, at one scale."""
        comparison = self.shown
        if comparison is None or comparison.is_cohort:
            return
        for view in self._views:
            slicer.app.applicationLogic().GetSliceLogic(view).FitSliceToAll()
        columns, rows, _ = self._views[0].GetDimensions()
        mm_per_pixel = self._views[0].GetFieldOfView()[0] / max(columns, 1)
        for labels in filter(
            None, (comparison.node("Labels", name) for name in (REFERENCE, *comparison.models))
        ):
            if (box := geometry.labelled_box_ras(labels)) is not None:
                self._jump(self._point_ras or [*box.mean(axis=0)[:2], _middle_height(labels)])
                side_mm = max(1.5 * np.ptp(box[:, :2], axis=0).max(), _NARROWEST_MM)
                mm_per_pixel = side_mm / max(min(columns, rows), 1)
                break
        for view in self._views:
            columns, rows, _ = view.GetDimensions()
            view.SetFieldOfView(mm_per_pixel * columns, mm_per_pixel * rows, view.GetFieldOfView()[2])

    def _jump(self, point_ras: Sequence[float]) -> None:
        for view in self._views:
            view.JumpSliceByCentering(*point_ras)

    def _places(self, comparison: SceneComparison, errors: bool) -> dict[Any, list[Any]]:
        """The views of each segmentation."""
        places: dict[Any, list[Any]] = {}
        for view, name in zip(self._views, comparison.models, strict=True):
            error_map = comparison.node("Errors", name) or comparison.node("Disagreement")
            labels = [comparison.node("Labels", source) for source in (name, REFERENCE)]
            # Most errors are a voxel thick, and the reference's outline would cover them.
            for node in filter(None, [error_map] if errors else labels):
                places.setdefault(node, []).append(view)
        return places


def _middle_height(segmentation: Any) -> float:
    """That of the median labelled voxel. The middle of the labels' box may lie between two lesions."""
    segments, points = segmentation.GetSegmentation(), []
    for image in map(segments.GetLayerDataObject, range(segments.GetNumberOfLayers())):
        if not image.IsEmpty():
            labelled = np.flatnonzero(vtk_to_numpy(image.GetPointData().GetScalars()))
            k, j, i = np.unravel_index(
                labelled[:: len(labelled) // _ENOUGH_VOXELS + 1], image.GetDimensions()[::-1]
            )
            to_local = vtk.vtkMatrix4x4()
            image.GetImageToWorldMatrix(to_local)
            matrix = slicer.util.arrayFromVTKMatrix(to_local)
            points += list(
                (np.column_stack([i, j, k]) + image.GetExtent()[::2]) @ matrix[:3, :3].T + matrix[:3, 3]
            )
    world = [0.0] * 3
    segmentation.TransformPointToWorld(sorted(points, key=lambda point: point[2])[len(points) // 2], world)
    return world[2]


def _id(node: Any) -> str | None:
    return node.GetID() if node else None
