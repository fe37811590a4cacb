"""A segmentation in the scene, with what the Segment tab knows about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.task import Task

from ..offer import Offer
from . import export, label_export, segment_voxels
from .choices import Choices, InputChoices

_TASK = "MultiModalSeg.Task"
_SCAN = "MultiModalSeg.Scan"
_AS_MADE = "MultiModalSeg.AsMade"


@dataclass(frozen=True)
class Result:
    """One of our results or any other segmentation. Its state lies on its node, and is saved with it."""

    node: Any
    task: Task
    scans: Mapping[str, Any]  # volume nodes by input name, in the task's order; the first gave the grid

    @staticmethod
    def of(node: Any, choices: Choices, offer: Offer) -> "Result":
        """Where the node does not name its task and scans, those that the tab shows stand in."""
        name = node.GetAttribute(_TASK) or _task_by_segments(node, offer) or choices.text("Task")
        task = offer.task(name, choices.names("Models", name))
        own = {one: scan for one in task.input_names if (scan := Choices(node).reference(_SCAN, one))}
        if own or node.GetAttribute(_TASK):
            return Result(node, task, own)
        chosen, source = InputChoices(choices, task).inputs(), source_volume(node)
        return Result(node, task, chosen if source is None or source in chosen.values() else {})

    @property
    def scan(self) -> Any:
        """The volume to edit against; None if there is none in the scene."""
        return source_volume(self.node) or next(iter(self.scans.values()), None)

    @property
    def is_edited(self) -> bool:
        """Whether its voxels differ from those that the model gave, whichever tool changed them."""
        as_made = self.node.GetAttribute(_AS_MADE)
        return bool(as_made) and as_made != segment_voxels.fingerprint(self.node)

    def plan_labels(self, folder: Path) -> label_export.LabelExport:
        """Its present state, edits included, as a .seg.nrrd in world coordinates, for a `Plan`."""
        return label_export.plan_labels(self.node, folder / "labels")

    def plan_scans(self, folder: Path) -> list[export.Export]:
        return export.plan_exports(self.scans, folder) if self.scans else []


def record_origin(node: Any, task: Task) -> None:
    """Call it while the node holds what the model gave."""
    node.SetAttribute(_TASK, task.name)
    node.SetAttribute(_AS_MADE, segment_voxels.fingerprint(node))


def record_scans(node: Any, scans: Mapping[str, Any]) -> None:
    for name, scan in scans.items():
        Choices(node).set_reference(_SCAN, name, to=scan)


def source_volume(node: Any) -> Any:
    return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


def _task_by_segments(node: Any, offer: Offer) -> str:
    """For results of earlier releases, and for those that were loaded from a file."""
    keys = set(node.GetSegmentation().GetSegmentIDs())
    shared = {task.name: len(keys & {one.name for one in task.written_structures}) for task in offer.tasks}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else ""
