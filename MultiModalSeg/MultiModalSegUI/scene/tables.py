"""Table nodes, and the folders that hold them with their kin."""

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


def file_together(nodes: Sequence[Any], beside: Any = None) -> None:
    """In one folder, named for the first, so that one click in the Data module deletes them all."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    neighbour = tree.GetItemByDataNode(beside) if beside else 0
    parent = tree.GetItemParent(neighbour) if neighbour else tree.GetSceneItemID()
    folder = tree.CreateFolderItem(parent, nodes[0].GetName())
    for node in nodes:
        tree.CreateItem(folder, node)
    tree.SetItemExpanded(folder, False)
