"""How near each voxel lies to the surface of a structure."""

import torch
from torch import Tensor

REACH_VOXELS = 8


def nearness_to_surface(masks: Tensor) -> Tensor:
    """One over the city-block distance to the other side of each (..., z, y, x) mask, up to `REACH_VOXELS`.

    Growing the masks stays on the device, where an exact distance transform would stall each step.
    """
    inside, outside = masks, ~masks
    distance = torch.ones_like(masks, dtype=torch.uint8)
    for _ in range(REACH_VOXELS - 1):
        inside, outside = _grown(inside), _grown(outside)
        distance += inside ^ outside
    return 1 / distance


def _grown(masks: Tensor) -> Tensor:
    grown = masks.clone()
    for dim in (-3, -2, -1):
        length = masks.shape[dim] - 1
        grown.narrow(dim, 1, length).logical_or_(masks.narrow(dim, 0, length))
        grown.narrow(dim, 0, length).logical_or_(masks.narrow(dim, 1, length))
    return grown
