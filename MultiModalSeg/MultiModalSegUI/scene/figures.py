"""A segmentation's last measures. They are kept on its node and in a table node, and saved with the scene."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.schema import parse, to_json

from . import geometry, segment_voxels, sequences, tables

if TYPE_CHECKING:
    from MultiModalSegLib.measures.rows import Measure

AT_LEAST = "at least"
_ATTRIBUTE = "MultiModalSeg.Figures"
_TABLE = "MultiModalSeg.Measures"
_CURVES = "MultiModalSeg.Curves"
_TABLE_OF_0_3 = "MultiModalSeg.Volumes"  # the volumes before any edit; it is left as it was saved
_OUT_OF_DATE = "ml, out of date"
_FURTHER_COLUMNS = {"mass_g": "g", "volume_ml_per_m2": "ml/m²", "mass_g_per_m2": "g/m²"}


@dataclass(frozen=True)
class Figures:
    """Places are in the world."""

    state: str  # of the segmentation and its settings, when it was measured
    rows: tuple[Any, ...]  # each a `Measure`, whose module would slow Slicer's start
    structures: dict[str, str]  # by segment ID: the structure or region that it was taken for
    provenance: Provenance
    notes: tuple[Note, ...]
    midline: Midline | None
    pose: tuple[float, ...]  # where the segmentation lay when its scan was looked at; empty if it never was
    convention: str = ""
    function: Any = None  # a `Function`, for a result with phases; `rows` are then those of one of them

    @property
    def wholes(self) -> list["Measure"]:
        return [row for row in self.rows if row.lesion is None]

    def lesions(self, structure: str) -> list["Measure"]:
        return [row for row in self.rows if row.lesion and row.structure == structure]

    def segments_of(self, name: str, task: Task) -> list[str]:
        """The IDs of those that lie within a structure or region."""
        values = set(task.values(name))
        return [
            key
            for key, own in self.structures.items()
            if own == name or set() < set(task.values(own)) <= values
        ]


def stored(node: Any) -> Figures | None:
    return _parsed(node.GetAttribute(_ATTRIBUTE) or "")


@lru_cache(maxsize=8)
def _parsed(text: str) -> Figures | None:
    """Figures in another release's form are simply taken again."""
    if not text:
        return None
    from MultiModalSegLib.measures.function import Function
    from MultiModalSegLib.measures.rows import Measure

    try:
        found = json.loads(text)
        rows = parse(tuple[Measure, ...], found["rows"], "The scene")
        function = found.get("function") and parse(Function, found["function"], "The scene")
        return parse(Figures, {**found, "rows": rows, "function": function}, "The scene")
    except InputError:
        return None


def store(node: Any, figures: Figures, warnings: Sequence[Note]) -> None:
    """A table that the user has deleted stays deleted."""
    columns, is_first = _columns(figures.wholes, warnings), not node.GetAttribute(_ATTRIBUTE)
    node.SetAttribute(_ATTRIBUTE, to_json(figures))
    sequences.share_attributes(node)
    _keep_table(
        node, _TABLE, "measures" if node.GetNodeReference(_TABLE_OF_0_3) else "volumes", columns, is_first
    )
    if figures.function:
        titles = {row.structure: f"{row.title}, ml" for row in figures.wholes}
        curves = {
            titles.get(name, name): np.round(ml, 2).tolist()
            for name, ml in figures.function.curves_ml.items()
        }
        phases = list(range(1, figures.function.phases + 1))
        _keep_table(node, _CURVES, "curves", {"Phase": phases, **curves}, is_first)


def _keep_table(
    node: Any, role: str, word: str, columns: Mapping[str, Sequence[str] | Sequence[float]], is_first: bool
) -> None:
    if table := node.GetNodeReference(role):
        tables.fill_table(table, columns)
    elif is_first:
        table, hierarchy = (
            tables.add_table(f"{node.GetName()} {word}", columns),
            node.GetScene().GetSubjectHierarchyNode(),
        )
        node.SetNodeReferenceID(role, table.GetID())
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.CreateItem(hierarchy.GetItemParent(item), table)


def mark_out_of_date(node: Any) -> None:
    if (table := table_of(node)) and table.GetColumnIndex("ml") >= 0:
        table.RenameColumn(table.GetColumnIndex("ml"), _OUT_OF_DATE)


def table_of(node: Any) -> Any:
    return node.GetNodeReference(_TABLE)


def volumes_of_0_3(node: Any) -> list[tuple[str, float]]:
    """Each structure's title and ml."""
    table = node.GetNodeReference(_TABLE_OF_0_3)
    rows = range(table.GetNumberOfRows() if table and table.GetNumberOfColumns() > 1 else 0)
    return [(table.GetCellText(row, 0), table.GetTable().GetValue(row, 1).ToDouble()) for row in rows]


def further_columns(rows: Sequence["Measure"]) -> dict[str, list[float | None]]:
    """By title, the figures beside the volume that any of the rows has."""
    columns = {title: [getattr(row, key) for row in rows] for key, title in _FURTHER_COLUMNS.items()}
    return {title: cells for title, cells in columns.items() if any(cell is not None for cell in cells)}


def warning_on(row: "Measure", notes: Sequence[Note]) -> str:
    return " ".join(note.cause for note in notes if note.is_warning and note.subject == row.structure)


def pose_of(node: Any) -> tuple[float, ...]:
    """Four corners of its grid in the world, which tell whether it has been moved."""
    grid = segment_voxels.reference_grid(node)
    corners = 100 * np.eye(4)[:, :3]
    points = grid.to_lps_mm(corners) if grid else corners
    return tuple(mm for point in points for mm in geometry.lps_to_world(node, point))


def _columns(rows: Sequence["Measure"], notes: Sequence[Note]) -> dict[str, Sequence[str] | Sequence[float]]:
    """The figures stay numbers, for export and plots; what qualifies them has columns of its own."""
    columns: dict[str, Sequence[str] | Sequence[float]] = {
        "Structure": [row.title for row in rows],
        "ml": [round(row.volume_ml, 2) for row in rows],
    }
    for title, cells in further_columns(rows).items():
        columns[title] = [np.nan if cell is None else round(cell, 2) for cell in cells]
    bounds = [AT_LEAST if row.at_least else "" for row in rows]
    warnings = [warning_on(row, notes) for row in rows]
    return columns | {"Bound": bounds, "Warning": warnings} if any(bounds + warnings) else columns
