"""Shows a follow-up: a slice view for each exam, one for the growth, and the plot.

Slicer links views at equal coordinates, but the head lies differently in each exam. So the views are linked
here, through the registration, and no scan has to be moved.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
import vtk

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.task import Task

from ... import timers
from .. import layouts
from ..compare import plots
from ..geometry import Matrix, flipped, flipped_transform
from ..layout_watch import LayoutWatch
from .follow_up import SceneFollowUp

if TYPE_CHECKING:
    from MultiModalSegLib.measures.course import FollowedExam

_FIRST_VIEW_GROUP = 80500  # Each view has its own, so that Slicer links none of them.
_MOST_EXAMS = 7
_SIDE_MM = 170


class FollowViews:
    """Whatever it changes outside its own views, `leave` puts back."""

    def __init__(self, on_leave: Callable[[], None]) -> None:
        self._follow_up: SceneFollowUp | None = None
        self._slices: list[tuple[Any, FollowedExam]] = []  # The last shows the growth.
        self._plot: Any = None
        self._tags: list[tuple[Any, int]] = []
        self._point_lps_mm: Sequence[float] | None = None
        self._is_linking = False
        self._watch = LayoutWatch(self.leave, on_leave)
        self._settled = timers.single_shot(self._frame)

    @property
    def shown(self) -> SceneFollowUp | None:
        return self._follow_up if layouts.is_borrowed() else None

    def show(self, follow_up: SceneFollowUp, task: Task, structure: str) -> None:
        """On the scans that show `structure` best. The slice and zoom stay if it is already on show."""
        if self.shown != follow_up:
            self._arrange(follow_up, structure)
        self._watch.start()
        best = declaration_of(task).measures.pictured_on.get(structure, ())
        places = {}
        for view, exam in self._slices:
            scans = (follow_up.node("Scan", exam.number, name) for name in (*best, *exam.inputs))
            scan, layers = next(filter(None, scans), None), _logic(view).GetSliceCompositeNode()
            layers.SetBackgroundVolumeID(scan.GetID() if scan else None)
            is_growth = view is self._slices[-1][0]
            node = follow_up.node("Growth", structure) if is_growth else follow_up.node("Labels", exam.number)
            is_segmentation = node is not None and node.IsA("vtkMRMLSegmentationNode")
            layers.SetLabelVolumeID(node.GetID() if node and not is_segmentation else None)
            if is_segmentation:
                places[node] = [view]
        layouts.deal_out(places)

    def go_to(self, point_lps_mm: Sequence[float]) -> None:
        """The place is in the last exam."""
        self._point_lps_mm = point_lps_mm
        if self.shown:
            self._slices[-1][0].JumpSliceByCentering(*flipped(point_lps_mm))

    def follow_theme(self) -> None:
        if self.shown:
            plots.dress(self._plot)

    def leave(self) -> None:
        self._unlink()
        self._watch.stop()
        self._settled.stop()
        self._follow_up, self._slices, self._plot = None, [], None
        layouts.give_back()

    def _arrange(self, follow_up: SceneFollowUp, structure: str) -> None:
        self._unlink()
        first, *later = follow_up.course.exams
        exams = [first, *later[1 - _MOST_EXAMS :], later[-1]]
        cells = ["vtkMRMLSliceNode"] * len(exams) + ["vtkMRMLPlotViewNode"]
        across = math.ceil(math.sqrt(len(cells)))
        *views, self._plot = layouts.borrow([cells[at : at + across] for at in range(0, len(cells), across)])
        self._follow_up, self._slices = follow_up, list(zip(views, exams, strict=True))
        for group, (view, exam) in enumerate(self._slices, _FIRST_VIEW_GROUP):
            view.SetLayoutLabel("Growth" if view is views[-1] else exam.title)
            view.SetViewGroup(group)
            layers = _logic(view).GetSliceCompositeNode()
            layers.SetForegroundVolumeID(None)
            layers.SetDoPropagateVolumeSelection(False)
            layers.SetLinkedControl(False)
        chart = follow_up.node("Chart")
        self._plot.SetLayoutLabel("Volumes")
        self._plot.SetPlotChartNodeID(chart.GetID() if chart else None)
        plots.dress(self._plot)
        lesions = sorted(follow_up.course.changes, key=lambda one: one.structure != structure)
        self._point_lps_mm = next((one.centre_lps_mm for one in lesions if one.lesion), None)
        self._settled.start()  # New views get their size from the event loop.

    def _frame(self) -> None:
        if not self.shown:
            return
        view = self._slices[-1][0]
        view.SetOrientation("Axial")
        _logic(view).RotateSliceToLowestVolumeAxes()
        _logic(view).FitSliceToAll()
        if self._point_lps_mm:
            self.go_to(self._point_lps_mm)
            _set_scale(view, _SIDE_MM / max(min(view.GetDimensions()[:2]), 1))
        self._link(view)
        event = vtk.vtkCommand.ModifiedEvent
        self._tags = [
            (own, own.AddObserver(event, lambda node, _: self._link(node))) for own, _ in self._slices
        ]

    def _link(self, leader: Any) -> None:
        """Give the other views the same plane of the patient, at the same scale."""
        if self._is_linking:
            return
        exam = next(exam for view, exam in self._slices if view is leader)
        in_first = np.linalg.solve(_from_first(exam), slicer.util.arrayFromVTKMatrix(leader.GetSliceToRAS()))
        self._is_linking = True
        try:
            for view, exam in self._slices:
                if view is not leader:
                    was_modifying = view.StartModify()
                    slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), _from_first(exam) @ in_first)
                    view.SetXYZOrigin(*leader.GetXYZOrigin())
                    _set_scale(view, leader.GetFieldOfView()[0] / max(leader.GetDimensions()[0], 1))
                    view.UpdateMatrices()
                    view.EndModify(was_modifying)
        finally:
            self._is_linking = False

    def _unlink(self) -> None:
        for view, tag in self._tags:
            view.RemoveObserver(tag)
        self._tags = []


def _from_first(exam: "FollowedExam") -> Matrix:
    return flipped_transform(exam.movement.matrix)


def _set_scale(view: Any, mm_per_pixel: float) -> None:
    columns, rows, _ = view.GetDimensions()
    view.SetFieldOfView(mm_per_pixel * columns, mm_per_pixel * rows, view.GetFieldOfView()[2])


def _logic(view: Any) -> Any:
    return slicer.app.applicationLogic().GetSliceLogic(view)
