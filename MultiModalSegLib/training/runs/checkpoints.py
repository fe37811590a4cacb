"""All that a run needs to go on, in one safetensors file."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.storage import whole_or_nothing

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 25
_STATE_KEY = "standing"  # in the metadata of stored checkpoints


@dataclass
class TrainingState:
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
    progress: TrainingState,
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
    try:
        with whole_or_nothing(path) as draft, draft.open("wb") as file:
            file.write(save(tensors, {_STATE_KEY: json.dumps(asdict(progress))}))
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty file in the last one's place
    except InputError as error:
        if not path.exists():
            raise
        kept = "The last checkpoint is kept, and the same command resumes from it."
        raise type(error).of(replace(note, remedy=f"{note.remedy} {kept}") for note in error.notes) from error


def read_state(path: Path) -> TrainingState:
    """Return the checkpoint's state, or that of a new fold if there is no checkpoint."""
    if not path.exists():
        return TrainingState()
    try:
        with safe_open(path, "pt") as file:
            return TrainingState(**json.loads(file.metadata()[_STATE_KEY]))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged.", "Delete it to train that fold afresh.") from error


def load_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]
) -> tuple[TrainingState, dict[str, Tensor]]:
    """Restore the network and optimisers; return the progress and the best weights so far."""
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    progress = read_state(path)
    with safe_open(path, "pt") as file:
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
    return progress, parts["best"]
