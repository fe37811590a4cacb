"""Which volumes in the scene belong together, and which input each one is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import parse_name, recognise_input
from MultiModalSegLib.io.formats import ending_of, stem_of
from MultiModalSegLib.messages import InputError

SCAN_CLASS = "vtkMRMLScalarVolumeNode"
MULTIVOLUME_CLASS = "vtkMRMLMultiVolumeNode"  # the DICOM module's other way to hold phases
INPUT = "MultiModalSeg.Input"  # an attribute of the scans that the library found: which input each is
UNCERTAINTY = "MultiModalSeg.Uncertainty"  # an attribute of our maps, which are volumes but not scans


@dataclass(frozen=True)
class Origin:
    """Equal for the scans of one exam: a DICOM study, or files of one folder named for one case."""

    patient_item: int
    study_item: int
    folder: Path | None = None
    case: str = ""


def scans() -> list[Any]:
    volumes = [v for v in slicer.util.getNodesByClass(SCAN_CLASS) if v.GetClassName() == SCAN_CLASS]
    return [v for v in volumes if not v.GetHideFromEditors() and not v.GetAttribute(UNCERTAINTY)]


def multivolumes() -> list[Any]:
    return list(slicer.util.getNodesByClass(MULTIVOLUME_CLASS))


def origin_of(volume: Any, task: Task) -> Origin:
    """A scan whose name denotes no input joins the exam beside it that its name starts with, if any."""
    own = _own_origin(volume, task)
    if own.study_item or input_of(volume, task):
        return own
    exams = [
        exam
        for exam in _recognised(task).values()
        if replace(exam, case=own.case) == own
        and (re.match(rf"{re.escape(exam.case)}[\W_]", own.case) if exam.case else exam.folder)
    ]
    return max(exams, key=lambda exam: len(exam.case), default=own)


def input_of(volume: Any, task: Task) -> str | None:
    """The input that the volume was loaded as, or that its DICOM modality or else its name denotes."""
    if volume.GetAttribute(INPUT) in task.input_names:
        return str(volume.GetAttribute(INPUT))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    attribute = slicer.vtkMRMLSubjectHierarchyConstants.GetDICOMSeriesModalityAttributeName()
    modality = hierarchy.GetItemAttribute(item, attribute).lower() if item else ""
    if modality and not task.paired and set(task.input_names) <= {"ct", "mr"}:
        return modality if modality in task.input_names else None
    return recognise_input(_given_name(volume), task)


def companions(volume: Any, task: Task) -> dict[str, Any] | None:
    """The inputs of this volume's exam, less any with two candidates; None if its exam is unclear."""
    origins = _recognised(task)
    origin = origin_of(volume, task)
    if origin in _blurred(origins):
        return None
    found: dict[str | None, list[Any]] = {}
    for scan in origins:
        if origins[scan] == origin:
            found.setdefault(input_of(scan, task), []).append(scan)
    return {name: volumes[0] for name, volumes in found.items() if name and len(volumes) == 1}


def files_beside(volume: Any, task: Task) -> dict[str, Path]:
    """The files of this volume's case for the inputs that the scene lacks, less any with two candidates."""
    origin, origins = origin_of(volume, task), _recognised(task)
    if origin.folder is None or origin in _blurred(origins):
        return {}
    try:
        paths = [path for path in origin.folder.iterdir() if ending_of(path.name)]
    except OSError:  # as for the folder into which a saved scene was unpacked
        return {}
    loaded = {input_of(scan, task) for scan in origins if origins[scan] == origin}
    in_scene = set(map(_file_of, scans()))
    found: dict[str, list[Path]] = {}
    for path in paths:
        name, case = recognise_input(path.name, task), parse_name(path.name, task).case
        if name and name not in loaded and case.casefold() == origin.case and not path.name.startswith("."):
            found.setdefault(name, []).append(path)
    return {name: files[0] for name, files in found.items() if len(files) == 1 and files[0] not in in_scene}


def case_name(node: Any, task: Task) -> str:
    """What to call the results from this scan. It may be empty, and never comes from the patient's tags."""
    name = str(node.GetName() or "")
    if node.GetAttribute(INPUT) and (study := _ancestor(node, "Study")):
        return str(slicer.mrmlScene.GetSubjectHierarchyNode().GetItemName(study))
    if series := re.match(r"(\d+): ", name):  # a DICOM series, as in "5: T1 post"
        return f"Series {series[1]}"
    return parse_name(name, task).case


def require_one_patient(volumes: Iterable[Any]) -> None:
    by_patient = {item: volume for volume in volumes if (item := _ancestor(volume, "Patient"))}
    if len(by_patient) > 1:
        names = " and ".join(f"'{volume.GetName()}'" for volume in by_patient.values())
        raise InputError(
            f"{names} belong to different patients. Choose one patient's scans, or, if they are the same "
            "person's, move them under one patient in the Data module."
        )


def _recognised(task: Task) -> dict[Any, Origin]:
    return {scan: _own_origin(scan, task) for scan in scans() if input_of(scan, task)}


def _own_origin(volume: Any, task: Task) -> Origin:
    patient, study = _ancestor(volume, "Patient"), _ancestor(volume, "Study")
    if study:
        return Origin(patient, study)
    file = _file_of(volume)
    case = parse_name(_given_name(volume), task).case.casefold()
    return Origin(patient, study, file.parent if file else None, case)


def _blurred(origins: dict[Any, Origin]) -> set[Origin]:
    """Saving a scene puts all files in one folder, where `t1` and `t1_1` no longer show whose `flair` is."""
    by_name = {(origin.folder, scan.GetName()): origin for scan, origin in origins.items()}
    blurred = set()
    for (folder, name), origin in by_name.items():
        twin = by_name.get((folder, re.sub(r"_\d+$", "", name)))
        if twin and twin != origin and not origin.study_item:
            blurred |= {twin, origin}
    return blurred


def _ancestor(volume: Any, level: str) -> int:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    return int(hierarchy.GetItemAncestorAtLevel(item, level)) if item else 0


def _file_of(volume: Any) -> Path | None:
    storage = volume.GetStorageNode()
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def _given_name(volume: Any) -> str:
    """The node's name without the number that Slicer adds when two files share a name."""
    name, file = str(volume.GetName() or ""), _file_of(volume)
    stem = stem_of(file.name) if file else name
    return stem if re.fullmatch(rf"{re.escape(stem)}_\d+", name) else name
