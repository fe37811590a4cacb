"""A real MRML scene with the module logics and slice views that the application would give it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
import vtk

from .layout_manager import LayoutManager, make_slice_logic

LOGIC_CLASSES = {
    "Colors": "vtkSlicerColorLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
}
SLICE_ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


@dataclass(frozen=True)
class Core:
    scene: Any
    application_logic: Any
    logics: dict[str, Any]
    layout_manager: LayoutManager | None


def make_core(temporary_folder: Path, main_window: bool = True) -> Core:
    scene = slicer.vtkMRMLScene()
    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(temporary_folder / "cache"))
    io_manager = slicer.vtkDataIOManager()
    io_manager.SetCacheManager(cache)
    scene.SetCacheManager(cache)
    scene.SetDataIOManager(io_manager)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    scene.AddNode(slicer.vtkMRMLCrosshairNode())

    application_logic = slicer.vtkSlicerApplicationLogic()
    application_logic.SetTemporaryPath(str(temporary_folder))
    application_logic.SetMRMLScene(scene)
    application_logic.SetViewLogics(vtk.vtkCollection())

    logics = {name: getattr(slicer, class_name)() for name, class_name in LOGIC_CLASSES.items()}
    logics["Terminologies"].SetModuleShareDirectory(str(temporary_folder))
    # The wheel has no colour or terminology files, which the logics would report as errors.
    vtk.vtkObject.GlobalWarningDisplayOff()
    for name, logic in logics.items():
        logic.SetMRMLApplicationLogic(application_logic)
        application_logic.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
    vtk.vtkObject.GlobalWarningDisplayOn()
    if not main_window:  # It owns the layout manager, which makes the layout and all views.
        return Core(scene, application_logic, logics, None)
    application_logic.SetSliceLogics(_slice_logics(scene, application_logic))
    return Core(scene, application_logic, logics, LayoutManager(scene, application_logic))


def _slice_logics(scene: Any, application_logic: Any) -> Any:
    collection = vtk.vtkCollection()
    for name, orientation in SLICE_ORIENTATIONS.items():
        logic = make_slice_logic(scene, application_logic)
        node = logic.AddSliceNode(name)
        node.SetDefaultOrientation(orientation)
        node.SetOrientation(orientation)
        collection.AddItem(logic)
    return collection
