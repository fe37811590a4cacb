"""Running a network over a volume: all at once where memory allows, in sliding windows where not."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from MultiModalSegLib.inference import devices
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.models.spec import Window
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.progress import Reporter

_MEMORY_SHARE = 0.5
_MOST_BYTES_ON_CPU = 4 * 2**30  # the viewer and the rest of the desktop need memory too
_SMALLEST_WINDOW_VOXELS = 64**3
_OVERLAP = 0.25
_WORKING_COPIES = 6  # of the logits, as they become an ensemble's probabilities


def run_network(
    network: Network,
    images: Tensor,
    stream: int,
    device: torch.device,
    reporter: Reporter,
    fixed: Window | None = None,
) -> tuple[Tensor, torch.device]:
    """Logits for `images` (C, Z, Y, X), and the device that gave them.

    They stay on that device if it has room to work on them. A `fixed` window is used whatever the size
    of the scan and of the memory.
    """
    most_voxels = _affordable_voxels(network, device)
    exact = bool(fixed and fixed.exact and device == devices.CPU)
    while True:
        window = fixed or _window(images.shape[1:], most_voxels, network.size_multiple)
        try:
            logits = _run(network, images, stream, device, window, exact)
            if all_finite(logits):
                return logits, device
            if exact or devices.fast_dtype(device) == torch.float32:
                raise not_a_number()
            reporter.notice(Note("The network gave no numbers in 16 bits, so it runs in 32.", code="float32"))
            exact = True
            continue
        except (RuntimeError, MemoryError) as error:
            if not (full := devices.full_device(error, device)):
                raise
        where = "computer" if full == devices.CPU else "GPU"
        most_voxels = min(math.prod(window.size_zyx), most_voxels) // 2
        if most_voxels >= _SMALLEST_WINDOW_VOXELS and not fixed:
            reporter.notice(Note(f"The {where} ran out of memory, so smaller windows are used."))
        else:
            device = devices.cpu_in_place_of(full, reporter)
            most_voxels = _affordable_voxels(network, device)


def all_finite(logits: Tensor) -> bool:
    return bool(logits.sum(dtype=torch.float32).isfinite())  # several times faster than testing each


def not_a_number() -> InputError:
    return InputError(
        "The network gave values that are not numbers, even in 32 bits.",
        "If a GPU was used, try the CPU; otherwise copy the model again, or train it again.",
        code="not-a-number",
        option="device",
        example="cpu",
    )


def _affordable_voxels(network: Network, device: torch.device) -> int:
    budget = devices.free_bytes(device) * _MEMORY_SHARE
    if device == devices.CPU:
        budget = min(budget, _MOST_BYTES_ON_CPU)
    bytes_per_voxel = network.features_per_voxel * devices.fast_dtype(device).itemsize
    return max(int(budget / bytes_per_voxel), _SMALLEST_WINDOW_VOXELS)


def _window(shape: torch.Size, most_voxels: int, multiple: int) -> Window:
    """The longest side is cut again until a window fits; windows are no larger than it takes to overlap."""
    window, pieces = [-(-size // multiple) * multiple for size in shape], [1, 1, 1]
    while math.prod(window) > most_voxels and max(window) > multiple:
        axis = window.index(max(window))
        pieces[axis] += 1
        side = (shape[axis] + pieces[axis]) / (pieces[axis] - (pieces[axis] - 1) * _OVERLAP)
        window[axis] = math.ceil(side / multiple) * multiple
    depth, height, width = map(min, window, shape)
    return Window((depth, height, width), _OVERLAP, "gaussian")


@torch.inference_mode()
def _run(
    network: Network, images: Tensor, stream: int, device: torch.device, window: Window, exact: bool
) -> Tensor:
    dtype = torch.float32 if exact else devices.fast_dtype(device)
    layout, whole = devices.memory_format(device), window.size_zyx == images.shape[1:]
    with torch.inference_mode(False):  # weights moved in inference mode could not be trained further
        network.to(device, memory_format=layout)  # type: ignore[call-overload]

    def run_window(batch: Tensor) -> Tensor:
        """Pad evenly to a size that the network takes, and cut the result back."""
        sizes = [side - 2 * network.context for side in batch.shape[2:]]
        extra = [-size % network.size_multiple for size in sizes]
        kept = [slice(n // 2, n // 2 + size) for n, size in zip(extra, sizes, strict=True)]
        within = [slice(part.start, part.stop + 2 * network.context) for part in kept]
        shape = [*batch.shape[:2], *(side + n for side, n in zip(batch.shape[2:], extra, strict=True))]
        padded = torch.empty(shape, dtype=dtype, device=device, memory_format=layout).zero_()
        padded[:, :, *within] = batch  # one pass converts, pads and reorders
        with nullcontext() if exact else devices.mixed_precision(device):
            logits = network(padded, stream)[:, :, *kept]
        home = devices.with_room(device, _WORKING_COPIES * logits.numel()) if whole else devices.CPU
        return logits.to(home, torch.float32, memory_format=torch.contiguous_format)

    if whole and not network.context:
        return run_window(images[None])[0]
    images = images.cpu()
    if network.context:
        return _tiled(run_window, images, window, network.context)
    from monai.inferers import sliding_window_inference  # costs seconds, and few scans need it

    return sliding_window_inference(
        images[None], window.size_zyx, 1, run_window, overlap=window.overlap, mode=window.blending
    )[0]


def _tiled(run_window: Callable[[Tensor], Tensor], images: Tensor, window: Window, context: int) -> Tensor:
    """An unpadded network sees each tile's real surroundings, so its tiles need no overlap."""
    padded, shape = functional.pad(images, [context] * 6), images.shape[1:]
    logits = None
    for corner in product(*map(range, (0, 0, 0), shape, window.size_zyx)):
        tile = [slice(start, start + side) for start, side in zip(corner, window.size_zyx, strict=True)]
        part = run_window(padded[None, :, *(slice(s.start, s.stop + 2 * context) for s in tile)])[0]
        logits = part.new_empty(len(part), *shape) if logits is None else logits
        logits[:, *tile] = part
    assert logits is not None
    return logits
