"""MONAI's SegResNet (Myronenko 2018), the network of its brats_mri_segmentation bundle."""

from collections.abc import Sequence

from monai.networks import nets
from torch import Tensor

from MultiModalSegLib.networks.base import Network, Ports


class SegResNet(Network):
    local = False

    def __init__(
        self,
        ports: Ports,
        width: int = 16,
        blocks_down: Sequence[int] = (1, 2, 2, 4),
        blocks_up: Sequence[int] = (1, 1, 1),
        dropout: float | None = None,
    ) -> None:
        super().__init__()
        if len(blocks_up) != len(blocks_down) - 1:
            raise ValueError("blocks_up must list one level fewer than blocks_down")
        self.inner = nets.SegResNet(
            init_filters=width,
            in_channels=ports.inputs,
            out_channels=ports.outputs,
            dropout_prob=dropout,
            blocks_down=tuple(blocks_down),
            blocks_up=tuple(blocks_up),
        )
        self.size_multiple = 2 ** len(blocks_up)
        self.features_per_voxel = 6 * width

    def forward(self, images: Tensor, stream: int = 0) -> Tensor:
        return self.inner(images)
