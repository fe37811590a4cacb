"""The U shape, and which of its stages the streams of unpaired modalities share."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from torch import Tensor, nn

from MultiModalSegLib.networks.base import Network, Ports

# The parts of which each stream has its own copy. The four dual-stream versions are the thesis' (3.3.2).
SHARINGS: dict[str, set[str]] = {
    "all": set(),
    "dv1": {"first", "encoder"},
    "dv2": {"first"},
    "dv3": {"decoder"},
    "dv4": {"first", "encoder", "decoder"},
}

StageMaker = Callable[[], nn.Module]


class Stage(nn.ModuleList):
    """One module for all streams, or one each. The module is called with the stream as its last argument."""

    def __init__(self, make: StageMaker, copies: int) -> None:
        super().__init__(make() for _ in range(copies))

    def forward(self, *features: Tensor, stream: int) -> Tensor:
        return self[stream % len(self)](*features, stream)


class UNet(Network):
    """Each encoder gives (skip, downsampled); each decoder, listed from the top, takes (below, skip)."""

    sharings: ClassVar[dict[str, set[str]]] = SHARINGS

    def __init__(
        self,
        ports: Ports,
        sharing: str,
        encoders: Sequence[StageMaker],
        bottom: StageMaker,
        decoders: Sequence[StageMaker],
    ) -> None:
        super().__init__()
        if sharing not in SHARINGS:
            raise ValueError(f"sharing must be one of {', '.join(SHARINGS)}, not {sharing!r}")

        def stage(make: StageMaker, part: str) -> Stage:
            return Stage(make, ports.streams if part in self.sharings[sharing] else 1)

        self.encoders = nn.ModuleList(
            stage(make, "encoder" if level else "first") for level, make in enumerate(encoders)
        )
        self.bottom = stage(bottom, "bottom")
        self.decoders = nn.ModuleList(stage(make, "decoder") for make in decoders)

    def forward(self, features: Tensor, stream: int = 0) -> Tensor:
        skips = []
        for encoder in self.encoders:
            skip, features = encoder(features, stream=stream)
            skips.append(skip)
        features = self.bottom(features, stream=stream)
        for decoder in reversed(self.decoders):
            features = decoder(features, skips.pop(), stream=stream)
        return features
