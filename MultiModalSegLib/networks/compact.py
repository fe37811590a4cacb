"""A U-Net small enough to train and run on a CPU: no 3x3x3 convolution works at full resolution."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.layers import Conv3d, StreamNorm
from MultiModalSegLib.networks.unet import UNet


class CompactUNet(UNet):
    """Level `i` has `width * growth[i]` features at 1/2^(i+1) of the resolution, and `depths[i]` layers."""

    def __init__(
        self,
        ports: Ports,
        width: int = 32,
        growth: Sequence[float] = (1, 1.5, 3, 4),
        depths: Sequence[int] = (1, 2, 2, 2),
        sharing: str = "all",
    ) -> None:
        if len(growth) != len(depths) or len(depths) < 2 or width < 1:
            raise ValueError(
                "width must be positive, and growth and depths must list two or more levels alike"
            )
        widths = [round(width * factor) for factor in growth]
        levels = range(len(widths) - 1)
        super().__init__(
            ports,
            sharing,
            encoders=[partial(_Encoder, ports, widths, level, depths[level]) for level in levels],
            bottom=partial(_Residuals, widths[-1], depths[-1], ports.streams),
            decoders=[partial(_Decoder, ports, widths, level) for level in levels],
        )
        self.size_multiple = 2 ** len(widths)
        self.features_per_voxel = width + ports.inputs + 2 * ports.outputs

    def fold_norms(self) -> None:
        for layer in [module for module in self.modules() if isinstance(module, Layer)]:
            layer.fold()


class Layer(nn.Module):
    """Convolution, batch norm and ReLU, with an optional addition before the ReLU."""

    def __init__(self, convolution: nn.Conv3d | nn.ConvTranspose3d, streams: int) -> None:
        super().__init__()
        self.convolution = convolution
        self.norm = StreamNorm(convolution.out_channels, streams)
        self.folded = nn.ModuleList()  # one for each stream

    def fold(self) -> None:
        own = self.convolution
        self.folded.extend(fuse_conv_bn_eval(own, norm, own.transposed) for norm in self.norm)  # type: ignore[arg-type]

    def forward(self, features: Tensor, stream: int, add: Tensor | None = None) -> Tensor:
        if self.folded:
            features = self.folded[stream](features)
        else:
            features = self.norm(self.convolution(features), stream)
        return (features if add is None else features.add_(add)).relu_()


class _Residuals(nn.ModuleList):
    def __init__(self, width: int, depth: int, streams: int) -> None:
        super().__init__(Layer(Conv3d(width, width, 3, padding=1, bias=False), streams) for _ in range(depth))

    def forward(self, features: Tensor, stream: int) -> Tensor:
        for layer in self:
            features = layer(features, stream, add=features)
        return features


def _halving(inputs: int, outputs: int, streams: int) -> Layer:
    return Layer(Conv3d(inputs, outputs, 2, stride=2, bias=False), streams)


class _Encoder(nn.Module):
    def __init__(self, ports: Ports, widths: list[int], level: int, depth: int) -> None:
        super().__init__()
        self.stem = None if level else _halving(ports.inputs, widths[0], ports.streams)
        self.body = _Residuals(widths[level], depth, ports.streams)
        self.down = _halving(widths[level], widths[level + 1], ports.streams)

    def forward(self, features: Tensor, stream: int) -> tuple[Tensor, Tensor]:
        skip = self.body(self.stem(features, stream) if self.stem else features, stream)
        return skip, self.down(skip, stream)


class _Decoder(nn.Module):
    def __init__(self, ports: Ports, widths: list[int], level: int) -> None:
        super().__init__()
        doubling = nn.ConvTranspose3d(widths[level + 1], widths[level], 2, stride=2, bias=False)
        self.up = Layer(doubling, ports.streams)
        self.body = _Residuals(widths[level], 1, ports.streams)
        self.head = None if level else nn.ConvTranspose3d(widths[0], ports.outputs, 2, stride=2)

    def forward(self, below: Tensor, skip: Tensor, stream: int) -> Tensor:
        features = self.body(self.up(below, stream, add=skip), stream)
        return self.head(features) if self.head else features
