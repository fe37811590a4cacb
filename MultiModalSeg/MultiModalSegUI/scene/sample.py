"""The synthetic head, for the sample-data button and the self-test."""

from typing import Any

import numpy as np
import slicer

from .scan_loading import add_volume

TASK = "brain"


def add_synthetic_head() -> dict[str, Any]:
    """The new volume nodes by input name."""
    from MultiModalSegLib.tasks.brain.phantom import synthetic_head  # SciPy would slow Slicer's start.

    scans, _ = synthetic_head()
    case = slicer.mrmlScene.GenerateUniqueName("SyntheticHead")
    return {name: add_volume(scan, f"{case}_{name}") for name, scan in scans.items()}


def tumour_dice(segmentation: Any, volume: Any) -> float:
    """How well a segmentation of the synthetic head covers the tumour that was drawn into it."""
    from MultiModalSegLib.tasks.brain.phantom import synthetic_head

    drawn = synthetic_head()[1].voxels_zyx > 0
    found = np.zeros_like(drawn)
    for segment_id in segmentation.GetSegmentation().GetSegmentIDs():
        found |= slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segment_id, volume) > 0
    return float(2 * np.sum(found & drawn) / (found.sum() + drawn.sum()))
