"""What training and inference need to know of any network."""

from dataclasses import dataclass

from torch import nn


@dataclass(frozen=True)
class Ports:
    """The part of a network's shape that the task decides."""

    inputs: int
    outputs: int
    streams: int = 1  # unpaired modalities, each of which may have layers of its own


class Network(nn.Module):
    """Built as `Class(ports, **arguments)`; `forward(images, stream)` maps (N, C, Z, Y, X) to logits."""

    size_multiple: int = 1  # each side of the output must be a multiple of this
    context: int = 0  # voxels that the output lacks on each side, where convolutions are unpadded
    local: bool = True  # an output depends on nearby voxels alone, as it does not under group norm
    features_per_voxel: float  # values held at once for each input voxel, which sizes the windows

    def fold_norms(self) -> None:
        """Merge batch norms into the convolutions before them. The network then cannot learn or be saved."""
