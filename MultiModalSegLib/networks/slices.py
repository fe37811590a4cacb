"""A U-Net for stacks of thick slices, such as short-axis cine. Its convolutions work within the slices."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from MultiModalSegLib.networks.base import Network, Ports
from MultiModalSegLib.networks.compact import Layer
from MultiModalSegLib.networks.layers import Conv3d

_HALF = (1, 2, 2)


class SliceUNet(Network):
    """Level `i` has `width * growth[i]` features at 1/2^(i+1) of the resolution, and `depths[i]` layers.

    At the coarsest level each slice also sees the two beside it, but not which is which, so the order of
    the slices makes no difference.
    """

    def __init__(
        self,
        ports: Ports,
        width: int = 24,
        growth: Sequence[float] = (1, 2, 3, 4),
        depths: Sequence[int] = (1, 2, 2, 3),
    ) -> None:
        if len(growth) != len(depths) or len(depths) < 2 or width < 1:
            raise ValueError(
                "width must be positive, and growth and depths must list two or more levels alike"
            )
        super().__init__()
        widths = [round(width * factor) for factor in growth]
        self.halvings = nn.ModuleList(
            [_layer(Conv3d(ports.inputs, widths[0], (1, 4, 4), _HALF, (0, 1, 1), bias=False))]
            + [_layer(Conv3d(a, b, _HALF, _HALF, bias=False)) for a, b in pairwise(widths)]
        )
        self.encoders = nn.ModuleList(map(_Residuals, widths, depths))
        self.neighbours = _layer(Conv3d(3 * widths[-1], widths[-1], 1, bias=False))
        self.bottom = _Residuals(widths[-1], 1)
        self.doublings = nn.ModuleList(
            _layer(nn.ConvTranspose3d(b, a, _HALF, _HALF, bias=False)) for a, b in pairwise(widths)
        )
        self.decoders = nn.ModuleList(
            _Residuals(own, 1 if level else 2) for level, own in enumerate(widths[:-1])
        )
        self.head = nn.ConvTranspose3d(widths[0], ports.outputs, _HALF, _HALF)
        self._side_multiple = 2 ** len(widths)
        self.features_per_voxel = 1.5 * width + ports.inputs + 2 * ports.outputs

    def fold_norms(self) -> None:
        for layer in [module for module in self.modules() if isinstance(module, Layer)]:
            layer.fold()

    def forward(self, images: Tensor, stream: int = 0) -> Tensor:
        depth, height, width = images.shape[-3:]
        features = _slices_as_batch(images)
        features = functional.pad(
            features, (0, -width % self._side_multiple, 0, -height % self._side_multiple)
        )
        skips = []
        for halving, encoder in zip(self.halvings, self.encoders, strict=True):
            features = encoder(halving(features, 0))
            skips.append(features)
        features = self.bottom(self.neighbours(_with_neighbours(features, depth), 0, add=skips.pop()))
        for doubling, decoder in zip(reversed(self.doublings), reversed(self.decoders), strict=True):
            features = decoder(doubling(features, 0, add=skips.pop()))
        return _as_stacks(self.head(features), depth)[..., :height, :width]


def _layer(convolution: nn.Conv3d | nn.ConvTranspose3d) -> Layer:
    return Layer(convolution, streams=1)


class _Residuals(nn.ModuleList):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__(
            _layer(Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1), bias=False)) for _ in range(depth)
        )

    def forward(self, features: Tensor) -> Tensor:
        for layer in self:
            features = layer(features, 0, add=features)
        return features


def _slices_as_batch(stacks: Tensor) -> Tensor:
    """On a CPU, torch convolves a batch of slices three times as fast as one stack of them."""
    return stacks.transpose(1, 2).flatten(0, 1).unsqueeze(2)


def _as_stacks(slices: Tensor, depth: int) -> Tensor:
    return slices.squeeze(2).unflatten(0, (-1, depth)).transpose(1, 2)


def _with_neighbours(slices: Tensor, depth: int) -> Tensor:
    """An outermost slice stands in for its missing neighbour, so that a stack's end teaches nothing."""
    features = _as_stacks(slices, depth)
    padded = torch.cat([features[:, :, :1], features, features[:, :, -1:]], dim=2)
    before, after = padded[:, :, :-2], padded[:, :, 2:]
    joined = torch.cat([features, torch.maximum(before, after), torch.minimum(before, after)], dim=1)
    return _slices_as_batch(joined)
