"""Running a network over a volume: all at once where memory allows, in sliding windows where not."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.inference import devices
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.reporting import Reporter

_MEMORY_SHARE = 0.5
_MOST_BYTES_ON_CPU = 4 * 2**30  # the viewer and the rest of the desktop need memory too
_SMALLEST_WINDOW_VOXELS = 64**3


def run_network(
    network: Network, images: Tensor, stream: int, device: torch.device, reporter: Reporter
) -> tuple[Tensor, torch.device]:
    """Logits on the CPU for `images` (C, Z, Y, X), and the device that gave them."""
    most_voxels = _affordable_voxels(network, device)
    while True:
        window = _window(images.shape[1:], most_voxels, network.size_multiple)
        try:
            return _run(network, images, stream, device, window), device
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
        where = "computer" if device == devices.CPU else "GPU"
        most_voxels = min(math.prod(window), most_voxels) // 2
        if most_voxels >= _SMALLEST_WINDOW_VOXELS:
            reporter.notice(f"The {where} ran out of memory, so smaller windows are used.")
        elif device != devices.CPU:
            reporter.notice("The GPU ran out of memory, so the CPU is used.")
            device = devices.CPU
            most_voxels = _affordable_voxels(network, device)
        else:
            raise InputError("The computer ran out of memory. Close other programs, or crop the scan.")


def _affordable_voxels(network: Network, device: torch.device) -> int:
    budget = devices.free_bytes(device) * _MEMORY_SHARE
    if device == devices.CPU:
        budget = min(budget, _MOST_BYTES_ON_CPU)
    bytes_per_voxel = network.features_per_voxel * devices.fast_dtype(device).itemsize
    return max(int(budget / bytes_per_voxel), _SMALLEST_WINDOW_VOXELS)


def _window(shape: torch.Size, most_voxels: int, multiple: int) -> list[int]:
    window = [-(-size // multiple) * multiple for size in shape]
    while math.prod(window) > most_voxels and max(window) > multiple:
        window[window.index(max(window))] -= multiple
    return window


@torch.inference_mode()
def _run(network: Network, images: Tensor, stream: int, device: torch.device, window: list[int]) -> Tensor:
    layout = devices.memory_format(device)
    with torch.inference_mode(False):  # weights moved in inference mode could not be trained further
        network.to(device, memory_format=layout)  # type: ignore[call-overload]

    def run_window(batch: Tensor) -> Tensor:
        """Pad evenly to a size that the network takes, and cut the result back."""
        sizes = batch.shape[2:]
        extra = [-size % network.size_multiple for size in sizes]
        padding = [side + network.context for n in reversed(extra) for side in (n // 2, n - n // 2)]
        batch = functional.pad(batch.to(device, devices.fast_dtype(device)), padding)
        with devices.mixed_precision(device):
            logits = network(batch.contiguous(memory_format=layout), stream)
        kept = [slice(n // 2, n // 2 + size) for n, size in zip(extra, sizes, strict=True)]
        return logits[:, :, *kept].to(devices.CPU, torch.float32, memory_format=torch.contiguous_format)

    if all(side >= size for side, size in zip(window, images.shape[1:], strict=True)):
        return run_window(images[None])[0]
    from monai.inferers import sliding_window_inference  # costs seconds, and few scans need it

    sides = [min(side, size) for side, size in zip(window, images.shape[1:], strict=True)]
    return sliding_window_inference(images[None], sides, 1, run_window, overlap=0.25, mode="gaussian")[0]
