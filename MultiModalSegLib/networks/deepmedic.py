"""DeepMedic (Kamnitsas et al. 2017) in its wide1 configuration: unpadded pathways at three scales."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from MultiModalSegLib.networks.base import Network, Ports
from MultiModalSegLib.networks.layers import widened

_LAYERS = 8  # each takes one voxel from every side
_RESIDUAL_AFTER = (4, 6, 8)


class DeepMedic(Network):
    """A pathway's layers grow from `width` by a third of it each; the head has ten times `width`."""

    def __init__(
        self, ports: Ports, width: int = 30, scales: Sequence[int] = (1, 3, 5), dropout: float = 0.5
    ) -> None:
        super().__init__()
        if width < 1 or not scales or any(scale < 1 or scale % 2 == 0 for scale in scales):
            raise ValueError("width must be positive, and scales must list odd numbers")
        widths = [round(width * (3 + layer) / 3) for layer in range(_LAYERS)]
        hidden = 10 * width
        self.pathways = nn.ModuleList(_Pathway([ports.inputs, *widths], scale) for scale in scales)
        self.fusion = _layer(len(scales) * widths[-1], hidden, 3, padding=1)
        self.hidden = _layer(hidden, hidden, 1, dropout=dropout)
        self.classifier = _layer(hidden, ports.outputs, 1, dropout=dropout, bias=True)
        self.context = _LAYERS * max(scales) + max(scales) // 2
        self.features_per_voxel = 4 * hidden
        for module in self.modules():
            if isinstance(module, nn.Conv3d):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, images: Tensor, stream: int = 0) -> Tensor:
        joined = torch.cat([pathway(images, self.context) for pathway in self.pathways], dim=1)
        features = self.hidden(self.fusion(joined))
        return self.classifier(features + widened(joined, features.shape[1]))


class _Pathway(nn.Module):
    """Looks at every `scale`-th voxel, and repeats its answers to fill the output."""

    def __init__(self, widths: list[int], scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.layers = nn.ModuleList([nn.Conv3d(widths[0], widths[1], 3, bias=False)])
        self.layers.extend(_layer(inputs, outputs, 3) for inputs, outputs in pairwise(widths[1:]))

    def forward(self, images: Tensor, context: int) -> Tensor:
        sizes = [side - 2 * context for side in images.shape[2:]]
        first = context - _LAYERS * self.scale + self.scale // 2
        counts = [-(-size // self.scale) + 2 * _LAYERS for size in sizes]
        features = images[:, :, *(slice(first, first + n * self.scale, self.scale) for n in counts)]
        earlier = features
        for number, layer in enumerate(self.layers, start=1):
            result = layer(features)
            if number in _RESIDUAL_AFTER:
                result = result + widened(earlier[..., 2:-2, 2:-2, 2:-2], result.shape[1])
            earlier, features = features, result
        if self.scale > 1:
            features = functional.interpolate(features, [self.scale * side for side in features.shape[2:]])
        return features[:, :, *map(slice, sizes)]


def _layer(
    inputs: int, outputs: int, kernel: int, padding: int = 0, dropout: float = 0.0, bias: bool = False
) -> nn.Sequential:
    # Padding repeats the edge: zeros would give much of a small segment statistics that a whole scan lacks.
    convolution = nn.Conv3d(
        inputs, outputs, kernel, padding=padding, padding_mode="replicate" if padding else "zeros", bias=bias
    )
    return nn.Sequential(nn.BatchNorm3d(inputs), nn.PReLU(inputs, 0.01), nn.Dropout(dropout), convolution)
