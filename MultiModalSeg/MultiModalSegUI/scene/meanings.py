"""What the user has said about a node's labels. It is kept on the node, so it never reaches another case."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import slicer

from MultiModalSegLib.data.task import Task

from .label_export import SEGMENTATION_CLASS

_ATTRIBUTE = "MultiModalSeg.Meanings"
MOST_VALUES = 64


@dataclass(frozen=True)
class NodeMeaning:
    matches: Mapping[str, str] = field(default_factory=dict)  # from segment ID or label value to structure
    convention: str = ""
    absent: Sequence[str] = ()

    def matches_as(self, source: str, node: Any) -> dict[str, str]:
        """A match for a segment that has since been deleted is left out."""
        present = segment_names(node)
        return {f"{source}:{key}": name for key, name in self.matches.items() if key in present}


def meaning_of(node: Any, task: Task) -> NodeMeaning:
    return NodeMeaning(**_by_task(node).get(task.name, {}))


def set_meaning(node: Any, task: Task, meaning: NodeMeaning) -> None:
    node.SetAttribute(_ATTRIBUTE, json.dumps({**_by_task(node), task.name: asdict(meaning)}))


def segment_names(node: Any) -> dict[str, str]:
    """By segment ID; for a label map, its values."""
    if node.IsA(SEGMENTATION_CLASS):
        segments = node.GetSegmentation()
        return {key: segments.GetSegment(key).GetName() or key for key in segments.GetSegmentIDs()}
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        return {}
    return {value: value for value in _label_values(node.GetID(), image.GetMTime())}


@lru_cache(maxsize=32)
def _label_values(node_id: str, modified: int) -> list[str]:
    voxels = slicer.util.arrayFromVolume(slicer.mrmlScene.GetNodeByID(node_id))
    return [str(int(value)) for value in np.unique(voxels[voxels > 0])[:MOST_VALUES]]


def _by_task(node: Any) -> dict[str, Any]:
    return dict(json.loads(node.GetAttribute(_ATTRIBUTE) or "{}"))
