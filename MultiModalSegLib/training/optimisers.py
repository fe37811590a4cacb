"""Optimisers and learning-rate schedules."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from MultiModalSegLib.inference.devices import fast_dtype
from MultiModalSegLib.training.recipe import Optimiser

_NARROWEST_MUON_KERNEL = 16  # input and output layers are narrower, and do better under AdamW
_LEAST_SHARE = 0.5  # of the fold's time that goes to steps, however much work follows them


def build_optimisers(network: nn.Module, settings: Optimiser) -> list[torch.optim.Optimizer]:
    optimisers = _optimisers(list(network.parameters()), settings)
    if settings.l1 or settings.l2:
        for optimiser in optimisers:
            optimiser.register_step_pre_hook(lambda stepping, *_: _add_penalties(stepping, settings))
    return optimisers


@torch.no_grad()
def _add_penalties(optimiser: torch.optim.Optimizer, settings: Optimiser) -> None:
    for group in optimiser.param_groups:
        for kernel in group["params"]:
            if kernel.dim() > 1 and kernel.grad is not None:
                kernel.grad.add_(kernel.sign(), alpha=settings.l1).add_(kernel, alpha=2 * settings.l2)


def _optimisers(parameters: list[nn.Parameter], settings: Optimiser) -> list[torch.optim.Optimizer]:
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.name == "rmsprop":
        return [torch.optim.RMSprop(parameters, rate, 0.9, 1e-4, decay, settings.momentum)]
    if settings.name == "adam":
        return [torch.optim.Adam(parameters, rate, weight_decay=decay)]
    if settings.name == "adamw":
        return [torch.optim.AdamW(parameters, rate, weight_decay=decay)]
    hidden = [p for p in parameters if p.dim() > 1 and min(p.shape[:2]) >= _NARROWEST_MUON_KERNEL]
    rest = [p for p in parameters if all(p is not kernel for kernel in hidden)]
    adam = torch.optim.AdamW(rest, rate, betas=(0.9, 0.99), weight_decay=0)
    return [adam, Muon(hidden, rate, decay)] if hidden else [adam]


def learning_rate(settings: Optimiser, done: float) -> float:
    """The rate when a share `done` of the run has passed."""
    rate = settings.learning_rate / 2 ** sum(done >= share for share in settings.halve_at)
    if settings.schedule == "constant":
        return rate
    return rate * min(0.05 + done / settings.warm_up, 1, (1 - done) / (1 - settings.decay_from))


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised and scaled to the size of AdamW's steps.

    torch's own Muon takes only matrices; this one flattens convolution kernels to them.
    """

    def __init__(self, kernels: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": rate, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is None:  # it belongs to another stream
                    continue
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - group["momentum"])
                direction = kernel.grad.lerp(momentum, group["momentum"]).movedim(1, -1)
                update = _orthogonalised(direction.reshape(len(kernel), -1))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                size = 0.2 * max(update.shape) ** 0.5
                kernel.movedim(1, -1).sub_(update.reshape(direction.shape), alpha=group["lr"] * size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    matrix = matrix.T if tall else matrix
    dtype = torch.bfloat16 if fast_dtype(matrix.device) == torch.bfloat16 else torch.float32
    matrix = (matrix / (matrix.norm() + 1e-12)).to(dtype)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return (matrix.T if tall else matrix).float()


@dataclass(frozen=True)
class TimeBudget:
    seconds: float  # from now
    steps_after: float = 0.0  # the scoring that must fit in too, as a number of steps that take as long


class Schedule:
    """Spreads the rest of a run, from `done` on, over a time budget."""

    def __init__(self, done: float, budget: TimeBudget | None) -> None:
        self._from, self._budget = done, budget
        self._fastest_step = float("inf")

    def done_by_time(self, elapsed: float, step_seconds: float) -> float:
        if self._budget is None:
            return 0.0
        self._fastest_step = min(self._fastest_step, step_seconds)
        seconds = self._budget.seconds
        usable = max(seconds - self._budget.steps_after * self._fastest_step, _LEAST_SHARE * seconds, 1e-6)
        return self._from + (1 - self._from) * elapsed / usable
