"""Parallel branches held side by side in the channels of one tensor."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from MultiModalSegLib.networks.layers import guarded

_VECTOR_CHANNELS = 16  # convolution kernels work on this many channels at once


class BranchConv(nn.Conv3d):
    """A padded convolution for each branch.

    Narrow branches are run several to a group, with zeros between them in the kernel: on a CPU, learning
    through groups narrower than a vector takes several times as long as multiplying the zeros.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, branches: int = 1) -> None:
        super().__init__(
            inputs * branches, outputs * branches, kernel, padding=kernel // 2, groups=branches, bias=False
        )
        self.packed = max(
            n
            for n in range(1, branches + 1)
            if branches % n == 0 and (n == 1 or n * inputs <= _VECTOR_CHANNELS)
        )

    def forward(self, features: Tensor) -> Tensor:
        return guarded(self._convolve, features, self.kernel_size)

    def _convolve(self, features: Tensor) -> Tensor:
        if self.packed == 1:
            return super().forward(features)
        groups = self.groups // self.packed
        blocks = self.weight.unflatten(0, (groups, self.packed, -1)).unsqueeze(3)
        diagonal = torch.eye(self.packed, device=blocks.device).view(self.packed, 1, self.packed, 1, 1, 1, 1)
        kernel = (blocks * diagonal).flatten(3, 4).flatten(0, 2)
        return functional.conv3d(features, kernel, padding=self.padding, groups=groups)


def transposed(features: Tensor, branches: int) -> Tensor:
    """Swap branches and features: feature f of branch b becomes feature b of branch f."""
    return by_branch(features, branches).transpose(-1, -2).flatten(-2).movedim(-1, 1)


def by_branch(features: Tensor, branches: int) -> Tensor:
    """A view as (N, Z, Y, X, branch, feature), which is the order of channels-last memory."""
    return features.movedim(1, -1).unflatten(-1, (branches, -1))
