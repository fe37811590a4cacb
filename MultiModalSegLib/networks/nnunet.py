"""nnU-Net's planned networks, built from fixed tables so that a plan can never name code to import."""

from typing import Any

import numpy as np
from dynamic_network_architectures.architectures.unet import PlainConvUNet, ResidualEncoderUNet
from torch import Tensor, nn

from MultiModalSegLib.networks.base import Network, Ports

_KINDS = {kind.__name__: kind for kind in (PlainConvUNet, ResidualEncoderUNet)}
_CHOICES = {
    "conv_op": (nn.Conv2d, nn.Conv3d),
    "norm_op": (nn.InstanceNorm2d, nn.InstanceNorm3d, nn.BatchNorm2d, nn.BatchNorm3d),
    "dropout_op": (nn.Dropout, nn.Dropout2d, nn.Dropout3d),
    "nonlin": (nn.LeakyReLU, nn.ReLU, nn.GELU, nn.ELU),
}


class NnUNet(Network):
    """`layout` holds the plan's arch_kwargs.

    The inner network lists most tensors under several names; this one's state has each once.
    """

    def __init__(self, ports: Ports, kind: str, inputs: int, layout: dict[str, Any]) -> None:
        super().__init__()
        arguments = dict(layout)
        for key, choices in _CHOICES.items():
            if arguments.get(key) is not None:
                arguments[key] = _pick(arguments[key], {choice.__name__: choice for choice in choices})
        arguments["deep_supervision"] = False
        self.inner = _pick(kind, _KINDS)(input_channels=inputs, num_classes=ports.outputs, **arguments)
        self.size_multiple = int(np.prod(layout["strides"], axis=0).max())
        self.features_per_voxel = 6 * self.inner.encoder.output_channels[0]
        firsts: dict[int, str] = {}
        tensors = self.state_dict(keep_vars=True).items()
        first_names = {name: firsts.setdefault(id(tensor), name) for name, tensor in tensors}
        self.aliases = {name: first for name, first in first_names.items() if name != first}
        self.register_state_dict_post_hook(_drop_aliases)
        self.register_load_state_dict_pre_hook(_restore_aliases)

    def forward(self, images: Tensor, stream: int = 0) -> Tensor:
        return self.inner(images)


def _pick(dotted_name: object, table: dict[str, Any]) -> Any:
    name = str(dotted_name).rpartition(".")[2]
    if name not in table:
        raise ValueError(f"{dotted_name} is not one of {', '.join(table)}")
    return table[name]


def _drop_aliases(network: NnUNet, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for alias in network.aliases:
        del state[prefix + alias]


def _restore_aliases(network: NnUNet, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for alias, first in network.aliases.items():
        if prefix + first in state:
            state[prefix + alias] = state[prefix + first]
