"""Watching a network's activations and convolutions as it runs.

Torch's functions are watched, not its modules, since an activation is often a plain call such as `relu_()`.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# The input at or below which each activation is dead. ELU never quite reaches its floor; here it is within
# 0.1% of it. The leaky kinds have no floor, and count as dead where they are never positive.
DEAD_BELOW = {
    "relu": 0.0,
    "leaky_relu": 0.0,
    "prelu": 0.0,
    "elu": math.log(1e-3),
    "gelu": -4.0,
    "silu": -10.0,
}
_CONVOLUTIONS = ("conv2d", "conv3d", "conv_transpose2d", "conv_transpose3d")


def function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", "").rstrip("_")


def spatial_axes(network: nn.Module) -> int:
    """2 for a network that takes one slice at a time, as nnU-Net's 2d configuration does."""
    return 2 if any(isinstance(module, nn.Conv2d) for module in network.modules()) else 3


@dataclass(frozen=True)
class Activation:
    layer: str
    kind: str
    channels: int
    dead: int


class Trace(TorchFunctionMode):
    """Gathers over any number of passes, so a channel is dead only if it is so in every window."""

    def __init__(self) -> None:
        super().__init__()
        self.multiply_adds = 0
        self.kernels: dict[str, nn.Module] = {}  # the convolutions, in the order that they run
        self._highest: dict[tuple[str, str], Tensor] = {}
        self._inside: list[tuple[str, nn.Module]] = []
        self._calls: Counter[str] = Counter()

    @contextmanager
    def watching(self, network: nn.Module) -> Iterator[None]:
        def enter(name: str, module: nn.Module) -> None:
            if not self._inside:  # a new pass
                self._calls.clear()
            self._inside.append((name, module))

        def leave(*_: object) -> None:
            self._inside.pop()

        with ExitStack() as hooks, self:
            for name, module in network.named_modules():
                hooks.enter_context(module.register_forward_pre_hook(lambda m, _, name=name: enter(name, m)))
                hooks.enter_context(module.register_forward_hook(leave, always_call=True))
            yield

    @property
    def activations(self) -> list[Activation]:
        return [
            Activation(layer, kind, len(highest), int((highest <= DEAD_BELOW[kind]).sum()))
            for (layer, kind), highest in self._highest.items()
        ]

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name = function_name(func)
        if self._inside and name in DEAD_BELOW:
            self._note_activation(name, args[0])  # beforehand, as it may work in place
        result = func(*args, **(kwargs or {}))
        if self._inside and name in _CONVOLUTIONS:
            self._note_convolution(args[0] if "transpose" in name else result, args[1])
        return result

    def _note_activation(self, kind: str, features: Tensor) -> None:
        path = self._inside[-1][0] or "network"
        self._calls[path] += 1
        key = (path if self._calls[path] == 1 else f"{path} ({self._calls[path]})", kind)
        highest = features.detach().amax([0, *range(2, features.dim())]).float().cpu()
        self._highest[key] = torch.maximum(highest, self._highest.get(key, highest))

    def _note_convolution(self, positions: Tensor, kernel: Tensor) -> None:
        path, module = self._inside[-1]
        if isinstance(own := getattr(module, "weight", None), Tensor):
            self.kernels[path], kernel = module, own  # a module may pad its kernel with zeros for speed
        self.multiply_adds += kernel.numel() * positions[:, 0].numel()
