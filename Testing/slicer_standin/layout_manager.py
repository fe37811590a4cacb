"""`qMRMLLayoutManager`: a logic for each slice node, and a chart for each plot view. Nothing is drawn."""

from typing import Any

import slicer
import vtk
from PyQt5 import QtCore

WINDOW_SIZE = (960, 600)


class qMRMLPlotView(QtCore.QObject):
    INVOKABLE = ("chart",)

    def __init__(self) -> None:
        super().__init__()
        self._chart, self._scene = vtk.vtkChartXY(), vtk.vtkContextScene()
        self._scene.AddItem(self._chart)

    def chart(self) -> Any:
        return self._chart


class qMRMLPlotWidget(QtCore.QObject):
    INVOKABLE = ("plotView",)

    def __init__(self) -> None:
        super().__init__()
        self._view = qMRMLPlotView()

    def plotView(self) -> qMRMLPlotView:
        return self._view


class qMRMLSliceView(QtCore.QObject):
    """A test moves the mouse by giving events to its interactor."""

    INVOKABLE = (
        "interactor",
        "renderWindow",
        "mrmlSliceNode",
        "scheduleRender",
        "forceRender",
        "setViewCursor",
        "unsetViewCursor",
        "setDefaultViewCursor",
    )

    visible = QtCore.pyqtProperty(bool, lambda self: True)

    def __init__(self, node: Any) -> None:
        super().__init__()
        self._node, self._interactor = node, vtk.vtkGenericRenderWindowInteractor()
        self._window = vtk.vtkGenericOpenGLRenderWindow()
        self._window.AddRenderer(vtk.vtkRenderer())

    def interactor(self) -> Any:
        return self._interactor

    def renderWindow(self) -> Any:
        return self._window

    def mrmlSliceNode(self) -> Any:
        return self._node

    def forceRender(self) -> None: ...

    def scheduleRender(self) -> None: ...

    def setViewCursor(self, cursor: Any) -> None: ...

    def setDefaultViewCursor(self, cursor: Any) -> None: ...

    def unsetViewCursor(self) -> None: ...


class qMRMLSliceWidget(QtCore.QObject):
    INVOKABLE = ("sliceView",)

    def __init__(self, node: Any) -> None:
        super().__init__()
        self._view = qMRMLSliceView(node)

    def sliceView(self) -> qMRMLSliceView:
        return self._view


class LayoutManager(QtCore.QObject):
    """As in Slicer, views get their size from the event loop, which also sends a new slice view to 0 mm."""

    INVOKABLE = ("viewWidget", "layoutLogic", "sliceViewNames", "sliceWidget")
    layoutChanged = QtCore.pyqtSignal(int)

    def __init__(self, scene: Any, application_logic: Any) -> None:
        super().__init__()
        self._scene, self._application_logic = scene, application_logic
        self._plots: dict[Any, qMRMLPlotWidget] = {}
        self._slices: dict[Any, qMRMLSliceWidget] = {}
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(scene)
        self._logic.GetLayoutNode().AddObserver("ModifiedEvent", lambda *_: self._follow_layout(), -1.0)

    def layoutLogic(self) -> Any:
        return self._logic

    def sliceViewNames(self) -> list[str]:
        return [node.GetLayoutName() for node in slicer.util.getNodesByClass("vtkMRMLSliceNode", self._scene)]

    def sliceWidget(self, name: str) -> qMRMLSliceWidget:
        node = self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")
        if node not in self._slices:
            self._slices[node] = qMRMLSliceWidget(node)
        return self._slices[node]

    def viewWidget(self, node: Any) -> qMRMLPlotWidget | None:
        if node.IsA("vtkMRMLPlotViewNode") and node.GetScene():
            return self._plots.setdefault(node, qMRMLPlotWidget())
        return None

    def _follow_layout(self) -> None:
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode", self._scene):
            if self._application_logic.GetSliceLogic(node) is None:
                logic = make_slice_logic(self._scene, self._application_logic)
                logic.SetSliceNode(node)
                self._application_logic.GetSliceLogics().AddItem(logic)
                QtCore.QTimer.singleShot(0, lambda logic=logic: _slide_to_zero(logic))
        QtCore.QTimer.singleShot(0, self._resize)
        self.layoutChanged.emit(self._logic.GetLayoutNode().GetViewArrangement())

    def _resize(self) -> None:
        slices = [node for node in self._logic.GetViewNodes() if node.IsA("vtkMRMLSliceNode")]
        for node in slices:
            if logic := self._application_logic.GetSliceLogic(node):
                logic.ResizeSliceNode(WINDOW_SIZE[0] // len(slices), WINDOW_SIZE[1])


def make_slice_logic(scene: Any, application_logic: Any) -> Any:
    logic = slicer.vtkMRMLSliceLogic()
    logic.SetMRMLApplicationLogic(application_logic)
    logic.SetMRMLScene(scene)
    return logic


def _slide_to_zero(logic: Any) -> None:
    logic.StartSliceOffsetInteraction()
    logic.SetSliceOffset(0)
    logic.EndSliceOffsetInteraction()
