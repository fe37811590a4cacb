"""Layers that several networks share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def guarded(convolve: Callable[[Tensor], Tensor], features: Tensor, kernel: Sequence[int]) -> Tensor:
    """Convolve in float32 where the input is smaller than the kernel, as at the bottom of a U-Net.

    In bfloat16 on a CPU, torch 2.13 gives such a convolution wrong kernel gradients, and can corrupt memory.
    """
    small = any(side < reach for side, reach in zip(features.shape[2:], kernel, strict=True))
    if not (small and features.is_cpu and torch.is_grad_enabled() and torch.is_autocast_enabled("cpu")):
        return convolve(features)
    with torch.autocast("cpu", enabled=False):
        return convolve(features.float()).to(torch.get_autocast_dtype("cpu"))


class Conv3d(nn.Conv3d):
    def forward(self, features: Tensor) -> Tensor:
        return guarded(super().forward, features, self.kernel_size)


class ConvTranspose3d(nn.ConvTranspose3d):
    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        return guarded(super().forward, features, self.kernel_size)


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
