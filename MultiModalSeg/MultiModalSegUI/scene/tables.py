"""Table nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer
import vtk


def add_table(name: str, columns: Mapping[str, Sequence[str] | Sequence[float]]) -> Any:
    table = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(name))
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    fill_table(table, columns)
    return table


def fill_table(table: Any, columns: Mapping[str, Sequence[str] | Sequence[float]]) -> None:
    was_modifying = table.StartModify()
    table.RemoveAllColumns()
    for title, values in columns.items():
        array = vtk.vtkStringArray() if all(isinstance(v, str) for v in values) else vtk.vtkDoubleArray()
        array.SetName(title)
        for value in values:
            array.InsertNextValue(value)
        table.AddColumn(array)
    table.EndModify(was_modifying)
