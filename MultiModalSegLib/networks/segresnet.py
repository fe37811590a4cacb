"""MONAI's SegResNet (Myronenko 2018), as its bundles have it and as Auto3DSeg does."""

from collections.abc import Sequence

from monai.networks import nets
from torch import Tensor, nn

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
        classes: int | None = None,  # where the network knows more than the task
    ) -> None:
        super().__init__()
        if len(blocks_up) != len(blocks_down) - 1:
            raise ValueError("blocks_up must list one level fewer than blocks_down")
        self.inner = nets.SegResNet(
            init_filters=width,
            in_channels=ports.inputs,
            out_channels=classes or ports.outputs,
            dropout_prob=dropout,
            blocks_down=tuple(blocks_down),
            blocks_up=tuple(blocks_up),
        )
        for layer in self.inner.modules():
            if isinstance(layer, nn.GroupNorm):
                layer.register_forward_pre_hook(_channels_first)
        self.size_multiple = 2 ** len(blocks_up)
        self.features_per_voxel = 6 * width

    def forward(self, images: Tensor, stream: int = 0) -> Tensor:
        return self.inner(images)


def _channels_first(norm: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """With channels last, a CPU's group norm adds up so coarsely that a whole scan's variance is far off."""
    (features,) = inputs
    return features.contiguous() if features.is_cpu else features


class SegResNetDS(Network):
    """Auto3DSeg's kind. Its coarser `heads` hold weights, but only the finest one's answer is used."""

    def __init__(
        self,
        ports: Ports,
        width: int = 32,
        blocks_down: Sequence[int] = (1, 2, 2, 4),
        blocks_up: Sequence[int] | None = None,
        heads: int = 1,
        norm: str = "batch",
    ) -> None:
        super().__init__()
        self.inner = nets.SegResNetDS(
            init_filters=width,
            in_channels=ports.inputs,
            out_channels=ports.outputs,
            norm=norm,
            blocks_down=tuple(blocks_down),
            blocks_up=blocks_up,
            dsdepth=heads,
        )
        self.local = norm == "batch"
        self.size_multiple = 2 ** (len(blocks_down) - 1)
        self.features_per_voxel = 6 * width

    def forward(self, images: Tensor, stream: int = 0) -> Tensor:
        logits = self.inner(images)
        return logits[0] if isinstance(logits, list) else logits
