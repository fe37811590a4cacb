"""All that a run needs to go on, in one safetensors file."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn

from MultiModalSegLib.storage import whole_or_nothing


@dataclass
class Standing:
    """How far a fold has come."""

    step: int = 0
    seconds: float = 0.0
    done: float = 0.0  # the share of the run, by steps or by time, whichever is further
    checks: int = 0
    best_check: int = 0
    best_dice: float = -1.0
    self_trainings: int = 0


def save_checkpoint(
    path: Path,
    standing: Standing,
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    best: dict[str, Tensor],
) -> None:
    parts = {"network": network.state_dict(), "best": best}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            parts[f"optimiser {number} {index}"] = state
    tensors = {
        f"{part}/{key}": v.cpu().contiguous() for part, state in parts.items() for key, v in state.items()
    }
    with whole_or_nothing(path) as draft:
        draft.write_bytes(save(tensors, {"standing": json.dumps(asdict(standing))}))


def load_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]
) -> tuple[Standing, dict[str, Tensor]]:
    """Restore the network and optimisers; return the standing and the best weights so far."""
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with safe_open(path, "pt") as file:
        standing = Standing(**json.loads(file.metadata()["standing"]))
        for name in file.keys():  # noqa: SIM118 (the file is not a dict)
            part, _, key = name.partition("/")
            parts[part][key] = file.get_tensor(name).clone()
    network.load_state_dict(parts["network"])
    for number, optimiser in enumerate(optimisers):
        prefix = f"optimiser {number} "
        state = {
            int(part.removeprefix(prefix)): own for part, own in parts.items() if part.startswith(prefix)
        }
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return standing, parts["best"]
