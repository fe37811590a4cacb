"""HighRes3DNet (Li et al. 2017): residual blocks at full resolution, which see far through dilation."""

from collections.abc import Sequence

from torch import Tensor, nn

from MultiModalSegLib.networks.base import Network, Ports
from MultiModalSegLib.networks.grouped import BranchConv
from MultiModalSegLib.networks.layers import widened

BLOCKS_PER_STAGE = 3


class Residual(nn.Module):
    """For each kernel: batch norm, ReLU, convolution. `inputs` and `outputs` are those of one branch."""

    def __init__(self, inputs: int, outputs: int, kernels: Sequence[int] = (3, 3), branches: int = 1) -> None:
        super().__init__()
        widths = [inputs, max(inputs, outputs), outputs]
        self.norms = nn.ModuleList(nn.BatchNorm3d(width * branches) for width in widths[:2])
        self.convolutions = nn.ModuleList(
            BranchConv(widths[i], widths[i + 1], kernel, branches) for i, kernel in enumerate(kernels)
        )
        self.projection = BranchConv(inputs, outputs, 1, branches) if outputs < inputs else None

    def forward(self, features: Tensor) -> Tensor:
        shortcut = self.projection(features) if self.projection else features
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            features = convolution(norm(features).relu_())
        return features.add_(widened(shortcut, features.shape[1]))


def plain_layer(inputs: int, outputs: int, kernel: int, branches: int = 1) -> nn.Module:
    return nn.Sequential(
        BranchConv(inputs, outputs, kernel, branches), nn.BatchNorm3d(outputs * branches), nn.ReLU(True)
    )


def stage(inputs: int, outputs: int, blocks: int = BLOCKS_PER_STAGE) -> nn.Sequential:
    return nn.Sequential(*(Residual(outputs if block else inputs, outputs) for block in range(blocks)))


class HighResBase(Network):
    """A backend that gives `width` features, then the rest of HighRes3DNet as the frontend.

    A dilated convolution is a plain one on each of the interleaved subgrids, so those are moved to the batch
    once a stage. The result is the same, and a CPU learns from it twice as fast.
    """

    size_multiple = 4

    def __init__(self, ports: Ports, backend: nn.Module, width: int, undilated_blocks: int) -> None:
        super().__init__()
        if width < 1:
            raise ValueError("width must be positive")
        self.backend = backend
        self.undilated = stage(width, width, undilated_blocks)
        self.dilated_by_2 = stage(width, 2 * width)
        self.dilated_by_4 = stage(2 * width, 4 * width)
        self.head = nn.Sequential(
            plain_layer(4 * width, 5 * width, 1), nn.Conv3d(5 * width, ports.outputs, 1)
        )
        self.features_per_voxel = 5 * width * max(ports.inputs, 4)

    def forward(self, features: Tensor, stream: int = 0) -> Tensor:
        features = self.undilated(self.backend(features))
        features = self.dilated_by_2(_subgrids_to_batch(features))
        features = self.dilated_by_4(_subgrids_to_batch(features))
        return _batch_to_subgrids(_batch_to_subgrids(self.head(features)))


class HighRes3DNet(HighResBase):
    def __init__(self, ports: Ports, width: int = 16) -> None:
        super().__init__(ports, plain_layer(ports.inputs, width, 3), width, BLOCKS_PER_STAGE)


def _subgrids_to_batch(features: Tensor) -> Tensor:
    n, channels, z, y, x = features.shape
    split = features.movedim(1, -1).reshape(n, z // 2, 2, y // 2, 2, x // 2, 2, channels)
    return split.permute(0, 2, 4, 6, 1, 3, 5, 7).contiguous().flatten(0, 3).movedim(-1, 1)


def _batch_to_subgrids(features: Tensor) -> Tensor:
    n, channels, z, y, x = features.shape
    split = features.movedim(1, -1).reshape(n // 8, 2, 2, 2, z, y, x, channels)
    return split.permute(0, 4, 1, 5, 2, 6, 3, 7).reshape(n // 8, 2 * z, 2 * y, 2 * x, channels).movedim(-1, 1)
