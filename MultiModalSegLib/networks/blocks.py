"""Pieces that more than one network is made of."""

from torch import Tensor, nn


class StreamNorm(nn.ModuleList):
    """Batch norm for each stream. Batches alternate between modalities, so common statistics fit neither."""

    def __init__(self, width: int, streams: int) -> None:
        super().__init__(nn.BatchNorm3d(width) for _ in range(streams))

    def forward(self, features: Tensor, stream: int) -> Tensor:
        return self[stream](features)
