"""The U-Nets of the thesis: ELU convolutions, strided resampling and concatenated skips."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.layers import Conv3d, ConvTranspose3d, StreamNorm
from MultiModalSegLib.networks.unet import SHARINGS, UNet


class ThesisUNet(UNet):
    """Level `i` has `width * 2^i` features and kernels of side `kernels[i]`, down and up alike.

    The defaults are chapter 3's; chapter 4 has three convolutions a stage after a batch norm.
    """

    # The bottom stage ends in an up-sampling, so it belongs to the up path, which DV3 keeps apart.
    sharings: ClassVar[dict[str, set[str]]] = {**SHARINGS, "dv3": {"bottom", "decoder"}}

    def __init__(
        self,
        ports: Ports,
        width: int = 16,
        kernels: Sequence[int] = (5, 5, 5, 5, 5),
        convolutions: int = 2,
        batch_norm: bool = False,
        sharing: str = "all",
    ) -> None:
        if min(width, convolutions) < 1 or len(kernels) < 2 or any(k < 1 or k % 2 == 0 for k in kernels):
            raise ValueError("width and convolutions must be positive, and kernels two or more odd sizes")
        widths = [width * 2**level for level in range(len(kernels))]

        def body(inputs: int, level: int) -> _Body:
            chain = [inputs, *[widths[level]] * convolutions]
            return _Body(chain, kernels[level], ports.streams if batch_norm else None)

        def encoder(level: int) -> nn.Module:
            own = body(widths[level] if level else ports.inputs, level)
            return _Encoder(own, _layer(widths[level], widths[level + 1], kernels[level], stride=2))

        def decoder(level: int) -> nn.Module:
            up = _doubling(widths[level + 1], widths[level], kernels[level + 1])
            head = nn.Identity() if level else nn.Conv3d(width, ports.outputs, 1)
            return _Decoder(up, body(2 * widths[level], level), head)

        levels = range(len(widths) - 1)
        super().__init__(
            ports,
            sharing,
            encoders=[partial(encoder, level) for level in levels],
            bottom=partial(body, widths[-1], len(levels)),
            decoders=[partial(decoder, level) for level in levels],
        )
        self.size_multiple = 2 ** len(levels)
        self.features_per_voxel = 7 * width + ports.inputs + 2 * ports.outputs
        # Keras' start, as in the thesis. Without normalisation, torch's own lets the signal die away.
        for module in self.modules():
            if isinstance(module, nn.Conv3d | nn.ConvTranspose3d) and module.bias is not None:
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(Conv3d(inputs, outputs, kernel, stride, kernel // 2), nn.ELU(inplace=True))


def _doubling(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = ConvTranspose3d(inputs, outputs, kernel, 2, kernel // 2, output_padding=1)
    return nn.Sequential(convolution, nn.ELU(inplace=True))


class _Body(nn.Module):
    def __init__(self, widths: list[int], kernel: int, normalised_streams: int | None) -> None:
        super().__init__()
        self.norm = StreamNorm(widths[0], normalised_streams) if normalised_streams else None
        self.layers = nn.Sequential(*(_layer(*pair, kernel) for pair in pairwise(widths)))

    def forward(self, features: Tensor, stream: int) -> Tensor:
        return self.layers(self.norm(features, stream) if self.norm else features)


class _Encoder(nn.Module):
    def __init__(self, body: _Body, down: nn.Module) -> None:
        super().__init__()
        self.body, self.down = body, down

    def forward(self, features: Tensor, stream: int) -> tuple[Tensor, Tensor]:
        skip = self.body(features, stream)
        return skip, self.down(skip)


class _Decoder(nn.Module):
    def __init__(self, up: nn.Module, body: _Body, head: nn.Module) -> None:
        super().__init__()
        self.up, self.body, self.head = up, body, head

    def forward(self, below: Tensor, skip: Tensor, stream: int) -> Tensor:
        return self.head(self.body(torch.cat([self.up(below), skip], dim=1), stream))
