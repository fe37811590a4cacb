"""The map of an ensemble's disagreement, as a volume that is drawn over the scan."""

from pathlib import Path
from typing import Any

import slicer

from .export import Export
from .results import follow
from .studies import UNCERTAINTY

_SINGLE_FILE = 4  # vtkSlicerVolumesLogic::LoadingOptions
_SHOWN_FROM_PERCENT = 20
_COLOURS = "vtkMRMLColorTableNodeOcean"  # warm colours would pass for tumour


def add_uncertainty(path: Path, name: str, result: Any, scan: Export) -> Any:
    scene = slicer.mrmlScene
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, _SINGLE_FILE)
    if volume is None:
        raise OSError(f"Slicer could not read the result {path}")
    scene.RemoveNode(volume.GetStorageNode())  # its file is about to be removed
    volume.SetAttribute(UNCERTAINTY, "percent")
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(_COLOURS)
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 100)
    display.SetThreshold(_SHOWN_FROM_PERCENT, 100)
    display.SetApplyThreshold(True)
    follow(volume, scan)
    result.SetNodeReferenceID(UNCERTAINTY, volume.GetID())
    return volume
