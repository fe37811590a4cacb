"""Setting one case's lesion into another, so that few cases show lesions in many places and surroundings."""

import numpy as np
import torch

from MultiModalSegLib.training.augmentations import blurred
from MultiModalSegLib.training.patches import Patch

_SEAM_VOXELS = (2, 5)
_REACH = 4  # the blurred outline is raised by this much, so that the seam lies outside the lesion


def grafted(host: Patch, donor: Patch, rng: np.random.Generator) -> Patch:
    """The donor's structures and a rim of its tissue, wherever both show anything."""
    if host.inputs != donor.inputs:
        return host
    share = blurred(donor.may_be_structure().float(), rng.uniform(*_SEAM_VOXELS)).mul_(_REACH).clamp_(max=1)
    share *= (host.images.abs().amax(0) > 0) & (donor.images.abs().amax(0) > 0)
    codes = torch.where(share > 0.5, donor.codes + len(host.allowed), host.codes)
    allowed = np.concatenate([host.allowed, donor.allowed])
    return Patch(host.images.lerp(donor.images, share), codes, allowed, host.inputs)
