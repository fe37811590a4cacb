"""Where the members of an ensemble disagree."""

from collections.abc import Sequence

import numpy as np
import torch

from MultiModalSegLib.data.task import Undivided
from MultiModalSegLib.data.volume import Shape, blocks
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.frames import Frame, covering_box, frame_of, resample, sources_of, within

_BLOCK_SIDE = 192


def disagreement(
    members: Sequence[Probabilities], ensemble: Probabilities, undivided: Undivided | None
) -> torch.Tensor:
    """On the ensemble's frame: the widest gap between two members' probabilities for any one channel."""
    outputs = Outputs("sigmoid", (undivided.region,)) if undivided else ensemble.outputs
    lowest = highest = members[0].like(ensemble, outputs)
    for member in members[1:]:
        values = member.like(ensemble, outputs)
        lowest, highest = torch.minimum(lowest, values), torch.maximum(highest, values)
    return (highest - lowest).amax(0)


def percent_on_scan(shares: torch.Tensor, frame: Frame, shape_zyx: Shape) -> np.ndarray:
    percent = np.zeros(shape_zyx, np.uint8)
    for block in blocks(covering_box(frame), _BLOCK_SIDE):
        near = sources_of(frame_of(block), frame)
        own = resample(shares[near], within(frame, near), frame_of(block))
        percent[block] = (100 * own).round_().to(torch.uint8).cpu().numpy()
    return percent
