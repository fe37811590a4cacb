"""Slicer's DICOM module may load a cine as single slices in sequence, or as MultiVolumes. This stacks it."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import require

from . import dicom_source, scan_loading, sequences, studies

if TYPE_CHECKING:
    from MultiModalSegLib.data.series import Series

_STACK = "MultiModalSeg.Stack"
_SAME_COSINE = 0.01


def as_stack(volume: Any, name: str, task: Task) -> Any:
    """The volume itself, unless it was loaded so. Its stack is then read from the DICOM files, once."""
    holder = _holder(volume)
    if not holder:
        return volume
    if stack := stack_of(volume):
        return stack
    from MultiModalSegLib.datasets.reading import read_scans  # SimpleITK would slow Slicer's start.

    files = dicom_source.files_of(volume)
    require(
        files,
        f"'{volume.GetName()}' is no sequence of stacks, and its DICOM files are not at hand.",
        "Import them in the DICOM module, or load their folder here.",
    )
    with slicer.util.WaitCursor():
        series = _series_holding(files)
        scan = read_scans(Case("", {name: series.place}, series={name: series}), task, [name])[name]
        stack = scan_loading.add_scan(scan, f"{holder.GetName()} stack", series.files)
    stack.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    holder.SetNodeReferenceID(_STACK, stack.GetID())
    sequences.play(volume, False)
    _file_beside(stack, volume, series.acquisition.modality)
    return stack


def stack_of(volume: Any) -> Any:
    """What `as_stack` has made of the volume, if anything."""
    holder = volume and _holder(volume)
    return holder and holder.GetNodeReference(_STACK)


def _holder(volume: Any) -> Any:
    """The node that holds all the phases, if they need stacking."""
    if volume.IsA(studies.MULTIVOLUME_CLASS):
        return volume
    image = volume.GetImageData()
    return sequences.sequence_of(volume) if image and image.GetDimensions()[2] == 1 else None


def _series_holding(files: list[Path]) -> "Series":
    """Where each slice is a series, the study's other series in that orientation hold the rest."""
    from MultiModalSegLib.io.dicom.headers import slices_in
    from MultiModalSegLib.io.dicom.stacks import index_of

    def cosines(file: Path) -> list[tuple[float, ...]]:
        return [one.cosines for _, one in slices_in(file)[:1]]

    database, known = slicer.dicomDatabase, set(files)
    for uid in database.seriesForStudy(database.studyForSeries(database.seriesForFile(files[0].as_posix()))):
        others = list(map(Path, database.filesForSeries(uid)))
        pairs = zip(cosines(files[0]), cosines(others[0]), strict=False) if others else ()
        if any(math.dist(*pair) < _SAME_COSINE for pair in pairs):
            files = [*files, *(file for file in others if file not in known)]
    found = [one for one in index_of(files).series if known.intersection(one.files)]
    require(found, "The scan's DICOM files hold no CT or MR slices.", "Choose another scan.")
    return max(found, key=lambda one: len(one.files))


def _file_beside(stack: Any, volume: Any, modality: str) -> None:
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = tree.CreateItem(tree.GetItemParent(tree.GetItemByDataNode(volume)), stack)
    attribute = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMSeriesModalityAttributeName()
    tree.SetItemAttribute(item, attribute, modality)
