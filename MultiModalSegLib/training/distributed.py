"""Keeping the copies of a network alike in the processes of a distributed run."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from MultiModalSegLib.distributed import ProcessGroup


def replicated(network: nn.Module, processes: ProcessGroup, streams: int) -> nn.Module:
    """Return the module to train. A batch of one stream gives the other streams' layers no gradients."""
    if processes.size == 1:
        return network
    # Newer torch has another name for broadcast_buffers.
    renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
    own_buffers: dict[str, Any] = {"forward_sync_buffers" if renamed else "broadcast_buffers": False}
    return DistributedDataParallel(network, find_unused_parameters=streams > 1, **own_buffers)


@torch.no_grad()
def average_statistics(network: nn.Module, processes: ProcessGroup) -> None:
    """Batch norm's stored statistics then come from all the patches, and agree everywhere."""
    buffers = [buffer for buffer in network.buffers() if buffer.is_floating_point()]
    if processes.size == 1 or not buffers:
        return
    flat = torch.cat([buffer.flatten() for buffer in buffers])
    distributed.all_reduce(flat)
    for buffer, total in zip(buffers, flat.split([buffer.numel() for buffer in buffers]), strict=True):
        buffer.copy_(total.view_as(buffer) / processes.size)


def averaged(figures: Sequence[float], processes: ProcessGroup) -> list[float]:
    """Whatever steers the run must be the same in all processes: losses, clocks and requests to stop."""
    if processes.size == 1:
        return list(figures)
    total = torch.tensor(figures, dtype=torch.float64)
    distributed.all_reduce(total)
    return (total / processes.size).tolist()
