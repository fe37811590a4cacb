"""Pieces that more than one network is made of."""

from torch import Tensor, nn
from torch.nn import functional


class StreamNorm(nn.ModuleList):
    """Batch norm for each stream. Batches alternate between modalities, so common statistics fit neither."""

    def __init__(self, width: int, streams: int) -> None:
        super().__init__(nn.BatchNorm3d(width) for _ in range(streams))

    def forward(self, features: Tensor, stream: int) -> Tensor:
        return self[stream](features)


def widened(shortcut: Tensor, width: int) -> Tensor:
    """Zero-pad or cut the channels to `width`, keeping channels-last memory."""
    missing = width - shortcut.shape[1]
    return functional.pad(shortcut.movedim(1, -1), (0, missing)).movedim(-1, 1) if missing else shortcut
