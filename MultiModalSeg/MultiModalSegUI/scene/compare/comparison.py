"""A finished comparison. It all hangs on its table node, and so is saved with the scene."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import slicer

from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.io.tables import write_csv
from MultiModalSegLib.messages import Note

from ..choices import Choices
from ..label_export import LABEL_CLASSES
from ..stored_notes import from_stored

_RECORD = "MultiModalSeg.Comparison"
_FOR_DISPLAY = "MultiModalSeg.ForDisplay"


@dataclass(frozen=True)
class SceneComparison:
    """The table refers to its nodes by these keys.

    One case: ("Scan"), ("Labels", source), ("Source", source), ("Errors", model), ("Disagreement").
    A cohort: ("Cases"), ("Chart"), ("Chart", structure). A source is a model or the reference.
    """

    table: Any

    @staticmethod
    def record(table: Any, **fields: Any) -> "SceneComparison":
        table.SetAttribute(_RECORD, json.dumps(fields))
        return SceneComparison(table)

    def node(self, *key: str) -> Any:
        return Choices(self.table).reference("MultiModalSeg", *key)

    def set_node(self, *key: str, to: Any) -> None:
        Choices(self.table).set_reference("MultiModalSeg", *key, to=to)

    @property
    def is_cohort(self) -> bool:
        return "contenders" not in self._fields

    @property
    def models(self) -> list[str]:
        """The models and segmentations that have a view."""
        return list(self._fields["contenders"])

    @property
    def subject(self) -> str:
        """The case or the cohort."""
        return str(self._fields.get("subject") or self.table.GetName())

    @property
    def notes(self) -> list[Note]:
        """What a reader must know before trusting the figures."""
        return from_stored(self._fields["notes"])

    @property
    def details(self) -> list[str]:
        """How the figures came about. Scenes from 0.3.0 have these among the notes."""
        return list(self._fields.get("details", ()))

    @property
    def rows(self) -> list[Row]:
        """Unrounded, as the command line writes them."""
        return list(self._fields["rows"])

    def columns(self) -> dict[str, list[str]]:
        """The table's cells, by title. Scenes from 0.3.0 have "Contender" for "Model"."""
        table, rows = self.table, range(self.table.GetNumberOfRows())
        titles = [table.GetColumnName(column) for column in range(table.GetNumberOfColumns())]
        return {
            "Model" if title == "Contender" else title: [table.GetCellText(row, column) for row in rows]
            for column, title in enumerate(titles)
        }

    def look_of(self, structure: str) -> tuple[str, list[list[float]] | None]:
        """Its title, and its colour or, for a region, those of its parts."""
        title, colours = self._fields.get("looks", {}).get(structure, (structure, None))
        return title, colours

    def structure_at(self, table_row: int) -> str:
        return str(self._fields["structures"][table_row])

    def worst_ras(self, table_row: int) -> Sequence[float] | None:
        """In the world as it is now: the labels follow their scan's transform."""
        point = self._fields["worst_local_ras"][table_row]
        labels = next(filter(None, (self.node("Labels", name) for name in self.models)), None)
        if point is None or labels is None:
            return None
        world = [0.0] * 3
        labels.TransformPointToWorld(point, world)
        return world

    def matches_of(self, node: Any) -> Mapping[str, Sequence[str | None]]:
        """By segment ID or label value: the structure that it was scored as, and on what grounds."""
        by_source = self._fields.get("matches", {})
        return next((found for name, found in by_source.items() if self.node("Source", name) is node), {})

    def export_csv(self, target: Path) -> None:
        write_csv(target, [{key: row[key] for key in row if key != "best"} for row in self.rows])

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return dict(json.loads(self.table.GetAttribute(_RECORD)))


def mark_for_display(segmentation: Any) -> None:
    segmentation.SetAttribute(_FOR_DISPLAY, "1")


def label_nodes() -> list[Any]:
    """The scene's segmentations and label maps, less the copies and error maps of comparisons."""
    nodes = [node for kind in LABEL_CLASSES for node in slicer.util.getNodesByClass(kind)]
    return [node for node in nodes if not node.GetHideFromEditors() and not node.GetAttribute(_FOR_DISPLAY)]
