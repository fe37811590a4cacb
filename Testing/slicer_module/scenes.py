"""Things to put in the scene, and ways to read them back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.models.catalogue import user_models_folder
from MultiModalSegLib.models.folder import write_description
from MultiModalSegLib.models.spec import FORMAT_VERSION, Card, ModelSpec, NetworkSpec


def add_scan(name: str, voxels: Any = None, ijk_to_ras: Any = None, folder: str | None = None) -> Any:
    """`folder` is where the scan claims to have been loaded from."""
    if voxels is None:
        voxels = np.random.default_rng(list(name.encode())).integers(1, 999, (16, 20, 24), dtype=np.int16)
    unique_name = slicer.mrmlScene.GenerateUniqueName(name) if folder else name
    volume = slicer.util.addVolumeFromArray(voxels, ijk_to_ras, unique_name)
    if folder:
        volume.AddDefaultStorageNode(f"{folder}/{name}.nii.gz")
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    tree.CreateItem(tree.GetSceneItemID(), volume)
    return volume


def add_label_map(name: str, scan: Any, labels: Any) -> Any:
    node = slicer.util.addVolumeFromArray(labels, None, name, "vtkMRMLLabelMapVolumeNode")
    node.CopyOrientation(scan)
    return node


def add_segmentation(name: str, scan: Any, masks: dict[str, Any]) -> Any:
    """As if drawn on the scan: each segment has a layer of its own, and an ID that says nothing."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    for title, mask in masks.items():
        key = node.GetSegmentation().AddEmptySegment("", title)
        node.GetSegmentation().SeparateSegmentLabelmap(key)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, key, scan)
    return node


def add_exam(case: str, inputs: str = "t1ce t1 t2 flair") -> dict[str, Any]:
    return {name: add_scan(f"{case}_{name}") for name in inputs.split()}


def add_dicom_study(patient: str, series: list[str], modality: str = "MR") -> list[Any]:
    """Files the series as Slicer's DICOM module does."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    root = tree.GetSceneItemID()
    study = tree.CreateStudyItem(
        tree.GetItemChildWithName(root, patient) or tree.CreateSubjectItem(root, patient), "s"
    )
    volumes = [add_scan(name) for name in series]
    for volume in volumes:
        tree.SetItemAttribute(tree.GetItemByDataNode(volume), "DICOM.Modality", modality)
        tree.SetItemParent(tree.GetItemByDataNode(volume), study)
    return volumes


def load_scans(folder: Path) -> list[Any]:
    load = slicer.modules.volumes.logic().AddArchetypeVolume
    return [load(str(file), file.name.split(".")[0]) for file in sorted(folder.glob("*.nii*"))]


def put_under(transform: Any, *volumes: Any) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    if isinstance(transform, np.ndarray):
        node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(transform))
    else:
        node.SetAndObserveTransformFromParent(transform)
    for volume in volumes:
        volume.SetAndObserveTransformNodeID(node.GetID())
    return node


def rigid(degrees: float, shift_mm: tuple[float, float, float]) -> Any:
    transform = vtk.vtkTransform()
    transform.Translate(shift_mm)
    transform.RotateWXYZ(degrees, 1, 2, 3)
    return slicer.util.arrayFromVTKMatrix(transform.GetMatrix())


def warp(shift_mm: tuple[float, float, float], bulge_mm: float) -> Any:
    """A shift, with the middle pushed further."""
    source, target = vtk.vtkPoints(), vtk.vtkPoints()
    for corner in np.ndindex(2, 2, 2):
        source.InsertNextPoint(np.array(corner) * 300 - 150)
        target.InsertNextPoint(np.array(corner) * 300 - 150 + shift_mm)
    source.InsertNextPoint(0, 0, 0)
    target.InsertNextPoint(np.add(shift_mm, (bulge_mm, 0, 0)))
    transform = vtk.vtkThinPlateSplineTransform()
    transform.SetBasisToR()
    transform.SetSourceLandmarks(source)
    transform.SetTargetLandmarks(target)
    return transform


def labels_on(segmentation: Any, volume: Any, task: Task) -> Any:
    """The segments as Slicer draws them on the volume, with the task's label values."""
    labels = np.zeros(slicer.util.arrayFromVolume(volume).shape, np.uint8)
    for structure in task.written_structures:
        if segmentation.GetSegmentation().GetSegment(structure.name):
            mask = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, structure.name, volume)
            labels[mask > 0] = structure.value
    return labels


def stored_voxels(segmentation: Any, segment: str) -> Any:
    """A writable view of the segment's label map."""
    return vtk_to_numpy(
        segmentation.GetBinaryLabelmapInternalRepresentation(segment).GetPointData().GetScalars()
    )


def dice(one: Any, other: Any) -> float:
    return 2 * np.sum((one > 0) & (other > 0)) / (np.sum(one > 0) + np.sum(other > 0))


def add_user_model(name: str, task: Task, **card: str) -> Path:
    """A model with untrained weights."""
    from MultiModalSegLib.models.weights import build_network, save_weights

    network = NetworkSpec("compact", {"width": 2})
    spec = ModelSpec(FORMAT_VERSION, task, network, ("member.safetensors",))
    folder = user_models_folder() / name
    write_description(folder, replace(spec, card=Card(**card)))
    save_weights(build_network(network, task, spec.outputs).state_dict(), folder / spec.members[0])
    return folder


def save_and_reopen(folder: Path) -> None:
    assert slicer.mrmlScene.WriteToMRB(str(folder / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(folder / "scene.mrb"))
