"""Between a model's files and torch modules."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.folder import with_checksums, write_description
from MultiModalSegLib.models.nnunet_pipeline import NNUNET, require_nnunet
from MultiModalSegLib.models.spec import ModelSpec, NetworkSpec, Outputs
from MultiModalSegLib.networks.base import Network, Ports
from MultiModalSegLib.networks.table import NETWORKS, network_class
from MultiModalSegLib.storage import file_checksum


@dataclass(frozen=True, eq=False)
class UnsavedModel:
    spec: ModelSpec
    states: Sequence[dict[str, Tensor]]  # one for each member
    exact: bool = False  # keep every bit, so that the model answers as it does in the program it came from

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for state, member in zip(self.states, self.spec.members, strict=True):
            save_weights(state, folder / member, self.exact)
        write_description(folder, with_checksums(self.spec, folder))


def member_names(count: int) -> tuple[str, ...]:
    return tuple(f"fold{number}.safetensors" for number in range(count))


def build_network(network: NetworkSpec, task: Task, outputs: Outputs) -> Network:
    if network.name not in NETWORKS:
        raise InputError(f"There is no network {network.name!r}.", f"Use one of: {', '.join(NETWORKS)}.")
    if network.name == NNUNET:
        require_nnunet()
    ports = Ports(len(task.streams[0]), len(outputs.names(task)), len(task.streams))
    try:
        return network_class(network.name)(ports, **network.arguments)
    except (TypeError, ValueError, AssertionError, LookupError, OverflowError) as error:
        raise InputError(f"The arguments of network {network.name} are wrong: {error}.") from error


def load_member(spec: ModelSpec, path: Path) -> Network:
    network = build_network(spec.network, spec.task, spec.outputs)
    remedy, expected = "Copy the model again.", spec.checksums.get(path.name)
    try:
        if expected and file_checksum(path) != expected:
            cause = f"{path} is damaged or was replaced: its checksum is not the one in model.json."
            raise InputError(cause, remedy, code="damaged", subject=str(path))
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError, OSError) as error:
        cause = f"{path} is damaged, or does not belong to the model.json beside it."
        raise InputError(cause, remedy, code="damaged", subject=str(path)) from error
    return network.eval()


def fitted_state(network: Network, foreign: dict[str, Tensor], source: Path) -> dict[str, Tensor]:
    """The state of a network that wraps another program's as `inner`, given that program's weights."""
    try:
        network.get_submodule("inner").load_state_dict(foreign)
    except RuntimeError as error:
        raise InputError(
            f"The weights in {source} do not fit the network that the model's configuration describes.",
            "Check that they belong together.",
        ) from error
    return {name: value.clone() for name, value in network.state_dict().items()}


def save_weights(state: dict[str, Tensor], path: Path, exact: bool = False) -> None:
    """Unless `exact`, kernels are stored in half precision, which halves a model."""
    stored = {name: value.half() if value.dim() > 1 and not exact else value for name, value in state.items()}
    path.write_bytes(save({name: value.cpu().contiguous() for name, value in stored.items()}))
