"""How much of the input one output voxel depends on, found by following its gradient."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from MultiModalSegLib.inspection.tracing import DEAD_BELOW, function_name, spatial_axes
from MultiModalSegLib.networks.base import Network

_WHOLE_WINDOW_NORMS = ("instance_norm", "group_norm", "layer_norm")
_FIRST_LENGTH, _LAST_LENGTH = 128, 2048


@dataclass(frozen=True)
class ReceptiveField:
    voxels_zyx: tuple[int, ...]  # of the convolutions alone
    normalises_over_window: bool  # so every voxel also has a slight effect on every other


class _Linear(TorchFunctionMode):
    """Lets the gradient through everywhere: activations and maxima would stop it, and norms smear it."""

    skipped_norm = False

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name = function_name(func)
        self.skipped_norm |= name in _WHOLE_WINDOW_NORMS
        if name in DEAD_BELOW or name in _WHOLE_WINDOW_NORMS:
            return args[0]
        if name == "max_pool3d":
            return functional.avg_pool3d(
                *args[:4], **{k: v for k, v in (kwargs or {}).items() if k in ("stride", "padding")}
            )
        return func(*args, **(kwargs or {}))


def receptive_field(network: Network, inputs: int, stream: int) -> ReceptiveField:
    """For a voxel in the middle. With strides, its neighbours' fields can differ by a stride."""
    linear = _Linear()
    sides = tuple(_reach(network, inputs, stream, axis, linear) for axis in range(spatial_axes(network)))
    return ReceptiveField((1, *sides)[-3:], linear.skipped_norm)


def _reach(network: Network, inputs: int, stream: int, axis: int, linear: _Linear) -> int:
    """Each axis gets a long, thin input of its own; a cube of that length would not fit in memory."""
    multiple, length = network.size_multiple, _FIRST_LENGTH
    # The voxels reached can lie this far apart, so a smaller gap at the end does not show that they stop.
    dilations = (max(layer.dilation) for layer in network.modules() if isinstance(layer, torch.nn.Conv3d))
    gap = multiple * max(dilations, default=1)
    while True:
        shape = [multiple + 2 * network.context] * spatial_axes(network)
        shape[axis] = -(-length // multiple) * multiple + 2 * network.context
        images = torch.zeros(1, inputs, *shape, requires_grad=True)
        with linear:
            logits = network(images, stream)[0]
        (gradient,) = torch.autograd.grad(logits[0, *(side // 2 for side in logits.shape[1:])], images)
        reached = (gradient[0] != 0).movedim(axis + 1, 0).flatten(1).any(1).nonzero()
        if not len(reached):
            return 0
        first, last = int(reached[0]), int(reached[-1])
        if (first >= gap and last < shape[axis] - gap) or length >= _LAST_LENGTH:
            return last - first + 1
        length *= 2
