"""The map of an ensemble's disagreement, as a volume that is drawn over the scan."""

from pathlib import Path
from typing import Any

from . import sequences
from .export import Export
from .results import follow
from .scan_loading import add_volume
from .studies import UNCERTAINTY

_SHOWN_FROM_PERCENT = 20
_COLOURS = "vtkMRMLColorTableNodeOcean"  # warm colours would pass for tumour


def add_uncertainty(path: Path, name: str, result: Any, scan: Export) -> Any:
    from MultiModalSegLib.io.phases import read_label_phases  # SimpleITK would slow Slicer's start

    phases = read_label_phases(path)
    volume = add_volume(phases[0], name)
    volume.SetAttribute(UNCERTAINTY, "percent")
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID(_COLOURS)
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 100)
    display.SetThreshold(_SHOWN_FROM_PERCENT, 100)
    display.SetApplyThreshold(True)
    follow(volume, scan)
    if len(phases) > 1:
        sequences.make_volume_proxy(volume, (one.voxels_zyx for one in phases), result)
    result.SetNodeReferenceID(UNCERTAINTY, volume.GetID())
    return volume
