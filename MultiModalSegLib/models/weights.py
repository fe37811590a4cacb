"""Between a model's files and torch modules."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.models.spec import ModelSpec, NetworkSpec, Outputs
from MultiModalSegLib.networks.base import Network, Ports
from MultiModalSegLib.networks.table import NETWORKS, network_class


def build_network(network: NetworkSpec, task: Task, outputs: Outputs) -> Network:
    if network.name not in NETWORKS:
        raise InputError(f"There is no network {network.name!r}. Use one of: {', '.join(NETWORKS)}.")
    ports = Ports(len(task.streams[0]), len(outputs.names(task)), len(task.streams))
    try:
        return network_class(network.name)(ports, **network.arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"The arguments of network {network.name} are wrong: {error}.") from error


def load_member(spec: ModelSpec, path: Path) -> Network:
    network = build_network(spec.network, spec.task, spec.outputs)
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError, OSError) as error:
        raise InputError(
            f"{path} is damaged, or does not belong to the model.json beside it. Copy the model again."
        ) from error
    return network.eval()


def save_weights(state: dict[str, Tensor], path: Path) -> None:
    """Kernels are stored in half precision, which halves a model; statistics and biases stay exact."""
    stored = {name: value.half() if value.dim() > 1 else value for name, value in state.items()}
    path.write_bytes(save({name: value.cpu().contiguous() for name, value in stored.items()}))
