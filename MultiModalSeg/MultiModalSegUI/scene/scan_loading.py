"""Brings scans into the scene."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.messages import InputError, unworded

from . import dicom_source, sequences, studies
from .geometry import FLIP_LPS_RAS

if TYPE_CHECKING:
    from MultiModalSegLib.data.volume import Volume
    from MultiModalSegLib.datasets.reading import StoredScan

_SINGLE_FILE_WITH_AUTO_CONTRAST = 4 | 8  # vtkSlicerVolumesLogic::LoadingOptions


def add_volume(volume: "Volume", name: str) -> Any:
    ijk_to_ras = FLIP_LPS_RAS @ volume.grid.zyx_to_lps[:, [2, 1, 0, 3]]
    name = slicer.mrmlScene.GenerateUniqueName(name)
    return slicer.util.addVolumeFromArray(volume.voxels_zyx, ijk_to_ras, name)


def add_scan(scan: "StoredScan", name: str, dicom_files: Sequence[Path]) -> Any:
    """One with phases becomes the proxy of a sequence."""
    volume = add_volume(scan.volume, name)
    if dicom_files:
        dicom_source.record(volume, dicom_files)
    if scan.phases:
        try:
            sequences.make_volume_proxy(volume, (one.voxels_zyx for one in scan.phases.read()))
        except InputError:  # A later phase is damaged.
            slicer.mrmlScene.RemoveNode(volume)
            raise
    return volume


def add_file(path: Path) -> Any:
    """As Add Data does, but never as one of a numbered series, which `_t1` and `_t2` seem to be."""
    load = slicer.modules.volumes.logic().AddArchetypeVolume
    volume = load(str(path), stem_of(path.name), _SINGLE_FILE_WITH_AUTO_CONTRAST)
    if volume is None:
        raise InputError(f"Slicer could not read {path}. Check that the file is whole.")
    return volume


def add_case(case: Case, task: Task) -> tuple[dict[str, Any], list[str]]:
    """The new volume nodes by input name, filed as one study, and what the reader has to say about them.

    The library reads them, so the scene shows the very series and volumes that `segment` would take.
    """
    from MultiModalSegLib.datasets.reading import read_scans  # SimpleITK would slow Slicer's start.

    if case.problem:
        raise InputError.of(case.problem)
    scans = read_scans(case, task, [name for name in task.input_names if name in case.scans])
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = tree.CreateStudyItem(tree.GetSceneItemID(), case.name)
    volumes = {}
    for name, scan in scans.items():
        files = case.series[name].files if name in case.series else ()
        volumes[name] = volume = add_scan(scan, _node_name(case, name, task), files)
        volume.SetAttribute(studies.INPUT, name)
        sequences.share_attributes(volume)
        tree.CreateItem(study, volume)
    notes = (*case.notes, *(note for scan in scans.values() for note in scan.notes))
    return volumes, [note.text(unworded) for note in dict.fromkeys(notes)]


def _node_name(case: Case, name: str, task: Task) -> str:
    """The file's name, if the file holds this scan alone and says whose it is."""
    path = case.scans[name]
    alone = name not in case.series and list(case.scans.values()).count(path) == 1
    return stem_of(path.name) if alone and parse_name(path.name, task).case else f"{case.name}_{name}"
