"""A segmentation in the scene, with what the Segment tab knows about it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.declaration import builtin_tasks, declaration_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.schema import parse, to_json

from ..offer import Offer
from . import export, label_export, phase_labels, segment_voxels, sequences
from .choices import Choices, InputChoices

_TASK = "MultiModalSeg.Task"  # whole, since the model that brought it may be gone later
_TAKEN_FOR = "MultiModalSeg.TakenFor"
_SCAN = "MultiModalSeg.Scan"
_BODY = "MultiModalSeg.Body"


@dataclass(frozen=True)
class Result:
    """One of our results or any other segmentation. Its state lies on its node, and is saved with it."""

    node: Any
    task: Task
    scans: Mapping[str, Any]  # volume nodes by input name, in the task's order; the first gave the grid
    knows_task: bool = True  # otherwise `task` is a guess, and the library decides by the labels

    @staticmethod
    def of(node: Any, choices: Choices, offer: Offer) -> "Result":
        """Where the node does not name its task and scans, those that the tab shows stand in."""
        if stored := node.GetAttribute(_TASK):
            task = parse(Task, json.loads(stored), "The scene")
            scans = {name: Choices(node).reference(_SCAN, name) for name in task.input_names}
            return Result(node, task, {name: scan for name, scan in scans.items() if scan})
        known = _task_by_segments(node, offer)
        task = offer.task(known or node.GetAttribute(_TAKEN_FOR) or choices.text("Task"), ())
        chosen, source = InputChoices(choices, task).inputs(), source_volume(node)
        return Result(node, task, chosen if source is None or source in chosen.values() else {}, bool(known))

    @property
    def has_phases(self) -> bool:
        """Its node then shows one phase after another, and its figures are those of all."""
        return self.knows_task and bool(sequences.items(self.node))

    def fingerprint(self) -> str:
        return (phase_labels if self.has_phases else segment_voxels).fingerprint(self.node)

    @property
    def scan(self) -> Any:
        """The volume to edit against; None if there is none in the scene."""
        return source_volume(self.node) or next(iter(self.scans.values()), None)

    def scan_showing(self, structure: str) -> Any:
        """The volume on which a structure or region is seen best."""
        best = declaration_of(self.task).measures.pictured_on.get(structure, ())
        return next((self.scans[name] for name in best if name in self.scans), self.scan)

    @property
    def body(self) -> tuple[float, float]:
        """Height in cm and weight in kg; 0 for what is not known."""
        height_cm, weight_kg = json.loads(self.node.GetAttribute(_BODY) or "[0, 0]")
        return height_cm, weight_kg

    def set_body(self, height_cm: float, weight_kg: float) -> None:
        self.node.SetAttribute(_BODY, json.dumps([height_cm, weight_kg]))
        sequences.share_attributes(self.node)

    def note_task(self, name: str) -> None:
        """What the library took the labels for."""
        if name in builtin_tasks() and not self.knows_task:
            self.node.SetAttribute(_TAKEN_FOR, name)

    def plan_labels(
        self, folder: Path, *, whole: bool = False, frame: Any = None
    ) -> label_export.LabelExport:
        """Its present state, edits included, as a .seg.nrrd for a `Plan`. See `label_export.plan_labels`."""
        return label_export.plan_labels(self.node, folder / "labels", whole=whole, frame=frame)

    def plan_measured_labels(self, folder: Path, *, whole: bool = False) -> label_export.LabelExport:
        """As `plan_labels`, but with all its phases if it has any."""
        if self.has_phases:
            return phase_labels.plan_phases(self.node, self.task, folder / "labels")
        return self.plan_labels(folder, whole=whole)

    def plan_scans(self, folder: Path) -> list[export.Export]:
        """As they were loaded, for a worker that registers them itself."""
        return export.plan_exports(self.scans, folder) if self.scans else []


def record_task(node: Any, task: Task) -> None:
    node.SetAttribute(_TASK, to_json(task))


def record_scans(node: Any, scans: Mapping[str, Any]) -> None:
    for name, scan in scans.items():
        Choices(node).set_reference(_SCAN, name, to=scan)


def source_volume(node: Any) -> Any:
    return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


def _task_by_segments(node: Any, offer: Offer) -> str:
    """For results of earlier releases, and ours that were loaded from a file: their IDs name structures."""
    keys = set(node.GetSegmentation().GetSegmentIDs())
    shared = {task.name: len(keys & {one.name for one in task.written_structures}) for task in offer.tasks}
    best = max(shared, key=shared.__getitem__)
    return best if 2 * shared[best] > len(keys) else ""
