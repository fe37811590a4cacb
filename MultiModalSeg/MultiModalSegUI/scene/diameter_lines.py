"""The diameters of the lesion that the user has clicked, as markups lines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from .geometry import flipped

if TYPE_CHECKING:
    from MultiModalSegLib.measures.rows import Measure

_CLASS = "vtkMRMLMarkupsLineNode"
_ATTRIBUTE = "MultiModalSeg.Diameter"
_COLOUR = (0.3, 0.9, 1.0)  # unlike any of the structures


def draw(lesion: "Measure") -> None:
    """One pair of lines serves all lesions. They are locked, so that they always say what the table says."""
    lines = {line.GetAttribute(_ATTRIBUTE): line for line in _lines()}
    for name, ends in (
        ("Longest", lesion.longest_ends_lps_mm),
        ("Perpendicular", lesion.perpendicular_ends_lps_mm),
    ):
        if ends:
            line = lines.get(name) or _add_line(name)
            slicer.util.updateMarkupsControlPointsFromArray(line, np.array([flipped(end) for end in ends]))


def drawn_among(rows: Sequence["Measure"]) -> "Measure | None":
    """The lesion whose lines a saved scene holds."""
    for line in _lines():
        drawn = slicer.util.arrayFromMarkupsControlPoints(line)
        for row in rows:
            ends = [flipped(end) for end in row.longest_ends_lps_mm or ()]
            if len(drawn) == len(ends) == 2 and np.allclose(drawn, ends, atol=0.01):
                return row
    return None


def remove() -> None:
    for line in _lines():
        slicer.mrmlScene.RemoveNode(line)


def _lines() -> list[Any]:
    return [line for line in slicer.util.getNodesByClass(_CLASS) if line.GetAttribute(_ATTRIBUTE)]


def _add_line(name: str) -> Any:
    line = slicer.mrmlScene.AddNewNodeByClass(_CLASS, name)
    line.SetAttribute(_ATTRIBUTE, name)
    line.SetLocked(True)
    line.CreateDefaultDisplayNodes()
    display = line.GetDisplayNode()
    display.SetSelectedColor(_COLOUR)
    display.SetGlyphScale(1.5)
    display.SetLineThickness(0.5)
    display.SetPropertiesLabelVisibility(False)  # two labels at the crossing would hide the lesion
    return line
