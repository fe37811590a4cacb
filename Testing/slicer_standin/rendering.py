"""Pictures of the scene from Slicer's own displayable managers, with no display."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray
from vtk.util.numpy_support import vtk_to_numpy

Picture = NDArray[np.uint8]


def render_slice(view_name: str, size: int) -> Picture:
    logic = slicer.app.applicationLogic().GetSliceLogicByLayoutName(view_name)
    logic.ResizeSliceNode(size, size)
    mapper = vtk.vtkImageMapper()
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    mapper.SetInputConnection(logic.GetImageDataConnection())
    background = vtk.vtkActor2D()
    background.SetMapper(mapper)
    renderer = vtk.vtkRenderer()
    renderer.AddViewProp(background)
    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    return _render(renderer, factory, "vtkMRMLSegmentationsDisplayableManager2D", logic.GetSliceNode(), size)


def render_3d(size: int) -> Picture:
    """The closed surfaces, seen from the front, left and above."""
    view = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLViewNode")
    renderer = vtk.vtkRenderer()
    renderer.GetActiveCamera().SetPosition(-1, 1, 0.5)
    renderer.GetActiveCamera().SetViewUp(0, 0, 1)
    factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
    picture = _render(renderer, factory, "vtkMRMLSegmentationsDisplayableManager3D", view, size)
    slicer.mrmlScene.RemoveNode(view)
    return picture


def _render(renderer: Any, factory: Any, manager: str, view_node: Any, size: int) -> Picture:
    window = vtk.vtkEGLRenderWindow()
    window.SetOffScreenRendering(True)
    window.SetMultiSamples(0)
    window.SetSize(size, size)
    window.AddRenderer(renderer)
    interactor = vtk.vtkGenericRenderWindowInteractor()
    interactor.SetRenderWindow(window)
    factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
    if not factory.IsDisplayableManagerRegistered(manager):
        factory.RegisterDisplayableManager(manager)
    group = factory.InstantiateDisplayableManagers(renderer)
    group.UnRegister(None)
    group.SetMRMLDisplayableNode(view_node)
    renderer.ResetCamera()
    window.Render()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.ReadFrontBufferOff()
    grab.Update()
    pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(size, size, 3)
    group.SetMRMLDisplayableNode(None)
    window.Finalize()
    return np.array(pixels[::-1], dtype=np.uint8)
