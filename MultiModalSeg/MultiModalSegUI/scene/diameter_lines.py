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
_LESION = "MultiModalSeg.Lesion"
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
            line.SetAttribute(_LESION, _key(lesion))


def drawn_among(rows: Sequence["Measure"]) -> "Measure | None":
    """The lesion whose lines a saved scene holds."""
    drawn = {line.GetAttribute(_LESION) for line in _lines()}
    return next((row for row in rows if _key(row) in drawn), None)


def remove() -> None:
    for line in _lines():
        slicer.mrmlScene.RemoveNode(line)


def _key(lesion: "Measure") -> str:
    """The lines alone would not do: a core often has the same as its enhancing rim."""
    return f"{lesion.structure} {lesion.longest_ends_lps_mm}"


def _lines() -> list[Any]:
    """One that has been renamed or cloned is the user's."""
    lines = slicer.util.getNodesByClass(_CLASS)
    return [line for line in lines if line.GetAttribute(_ATTRIBUTE) == line.GetName()]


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
