"""ScaleNets (Fidon et al. 2017): backends that take HighRes3DNet to any number of modalities."""

from collections.abc import Sequence

from torch import Tensor, nn

from MultiModalSegLib.networks.base import Ports
from MultiModalSegLib.networks.grouped import by_branch, transposed
from MultiModalSegLib.networks.highres import BLOCKS_PER_STAGE, HighResBase, Residual, plain_layer

MERGES = ("mean", "max", "concatenate")


class ScalableLayer(nn.Module):
    """A residual block across each modality's features, then one across each feature's modalities."""

    def __init__(self, modalities: int, width: int, kernels: Sequence[int], across_modalities: bool) -> None:
        super().__init__()
        self.modalities, self.width = modalities, width
        self.across_features = Residual(width, width, kernels, branches=modalities)
        self.across_modalities = None
        if across_modalities:
            self.across_modalities = Residual(modalities, modalities, kernels, branches=width)
            # Near the identity, so that each branch starts out as its own modality.
            self.across_modalities.get_parameter("convolutions.1.weight").data.mul_(0.1)

    def forward(self, features: Tensor) -> Tensor:
        features = self.across_features(features)
        if self.across_modalities is None:
            return features
        return transposed(self.across_modalities(transposed(features, self.modalities)), self.width)


class Merge(nn.Module):
    """From `width` features of each modality to `width` features."""

    def __init__(self, kind: str, modalities: int, width: int) -> None:
        super().__init__()
        self.kind, self.modalities = kind, modalities
        self.narrowing = Residual(modalities * width, width) if kind == "concatenate" else None

    def forward(self, features: Tensor) -> Tensor:
        if self.narrowing:
            return self.narrowing(features)
        branches = by_branch(features, self.modalities)
        return (branches.mean(-2) if self.kind == "mean" else branches.amax(-2)).movedim(-1, 1)


class ScaleNet(HighResBase):
    """Each of the scalable `layers` takes the place of one of HighRes3DNet's undilated blocks."""

    def __init__(
        self,
        ports: Ports,
        width: int = 16,
        layers: int = 1,
        kernels: Sequence[int] = (3, 1),
        merge: str = "mean",
        across_modalities: bool = True,
    ) -> None:
        if merge not in MERGES:
            raise ValueError(f"merge must be one of {', '.join(MERGES)}, not {merge!r}")
        if not 1 <= layers <= BLOCKS_PER_STAGE:
            raise ValueError(f"layers must lie from 1 to {BLOCKS_PER_STAGE}")
        if len(kernels) != 2 or any(kernel < 1 or kernel % 2 == 0 for kernel in kernels):
            raise ValueError("kernels must list two odd sizes")
        backend = nn.Sequential(
            plain_layer(1, width, 3, branches=ports.inputs),
            *(ScalableLayer(ports.inputs, width, kernels, across_modalities) for _ in range(layers)),
            Merge(merge, ports.inputs, width),
        )
        super().__init__(ports, backend, width, BLOCKS_PER_STAGE - layers)


class ClassicCNN(HighResBase):
    """The paper's baseline: as wide as a two-layer ScaleNet, with the modalities joined at the input."""

    def __init__(self, ports: Ports, width: int = 16) -> None:
        joint = ports.inputs * width
        backend = nn.Sequential(
            plain_layer(ports.inputs, joint, 3), Residual(joint, joint), Residual(joint, width)
        )
        super().__init__(ports, backend, width, BLOCKS_PER_STAGE - 2)
