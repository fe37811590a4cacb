"""All that a run needs to go on, in one safetensors file."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from MultiModalSegLib.messages import InputError, main_memory_ran_out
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
        for index, own in optimiser.state_dict()["state"].items():
            parts[f"optimiser {number} {index}"] = own
    tensors = {f"{part}/{key}": v.cpu().contiguous() for part, own in parts.items() for key, v in own.items()}
    state = json.dumps(asdict(progress))
    try:
        with whole_or_nothing(path) as draft, draft.open("wb") as file:
            file.write(save(tensors, {_STATE_KEY: state, "sha256": _checksum(state, tensors)}))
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
    with _damage_named(path), safe_open(path, "pt") as file:
        return TrainingState(**json.loads(file.metadata()[_STATE_KEY]))


def load_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]
) -> tuple[TrainingState, dict[str, Tensor]]:
    """Restore the network and optimisers; return the progress and the best weights so far."""
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with _damage_named(path):
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (no dict)
            metadata = file.metadata()
        # Checkpoints from before run format 3 have no checksum.
        if "sha256" in metadata and metadata["sha256"] != _checksum(metadata[_STATE_KEY], tensors):
            raise ValueError("its checksum differs")
        for name, tensor in tensors.items():
            part, _, key = name.partition("/")
            parts[part][key] = tensor
        network.load_state_dict(parts["network"])
    for number, optimiser in enumerate(optimisers):
        prefix = f"optimiser {number} "
        state = {
            int(part.removeprefix(prefix)): own for part, own in parts.items() if part.startswith(prefix)
        }
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        _match_layouts(optimiser)
    return read_state(path), parts["best"]


def _checksum(state: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(state.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].detach().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        if main_memory_ran_out(error):
            raise
        cause = f"{path} is damaged ({str(error).splitlines()[0].rstrip(':.')})."
        remedy = "Restore it, or delete it to train that fold afresh."
        raise InputError(cause, remedy, code="damaged", subject=str(path)) from error


def _match_layouts(optimiser: torch.optim.Optimizer) -> None:
    """Lay out each restored tensor in memory like its parameter; on Windows, layouts round differently."""
    for parameter, state in optimiser.state.items():
        for name, value in state.items():
            if value.dim() and value.shape == parameter.shape:
                state[name] = torch.empty_like(parameter).copy_(value)
