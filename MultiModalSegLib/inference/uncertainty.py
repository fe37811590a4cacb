"""Where an ensemble's members disagree, or one network's answers for a scan and its mirror images."""

from collections.abc import Sequence

import numpy as np
import torch

from MultiModalSegLib.data.task import Undivided
from MultiModalSegLib.data.volume import Grid, blocks
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.grids import covering_box, sources_of
from MultiModalSegLib.spatial.tensors import resample

_BLOCK_SIDE = 192


def disagreement(
    members: Sequence[Probabilities], ensemble: Probabilities, undivided: Undivided | None
) -> torch.Tensor:
    """On the ensemble's grid: the widest gap between two members' probabilities for any one channel."""
    outputs = Outputs("sigmoid", (undivided.region,)) if undivided else ensemble.outputs
    lowest = highest = members[0].like(ensemble, outputs)
    for member in members[1:]:
        values = member.like(ensemble, outputs)
        lowest, highest = torch.minimum(lowest, values), torch.maximum(highest, values)
    return (highest - lowest).amax(0)


def percent_on_scan(shares: torch.Tensor, grid: Grid, scan: Grid) -> np.ndarray:
    percent = np.zeros(scan.shape_zyx, np.uint8)
    for block in blocks(covering_box(grid, scan), _BLOCK_SIDE):
        near = sources_of(scan.cropped(block), grid)
        own = resample(shares[near], grid.cropped(near), scan.cropped(block))
        percent[block] = (100 * own).round_().to(torch.uint8).cpu().numpy()
    return percent
