"""Choosing where to compute, and at what precision."""

import re
from contextlib import AbstractContextManager, nullcontext

import psutil
import torch

from MultiModalSegLib.messages import InputError, Note, main_memory_ran_out, out_of_memory
from MultiModalSegLib.progress import Reporter

CPU = torch.device("cpu")

_GPU_IS_FULL = re.compile("out of memory|ALLOC_FAILED|Invalid buffer size")  # the last is MPS's


def choose_device(name: str, reporter: Reporter) -> torch.device:
    name = name.lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise InputError(f"There is no device {name!r}.", "Use auto, cpu, cuda, cuda:N or mps.")
    if name == "cpu":
        return CPU
    if name != "auto":
        if fault := _fault_of(torch.device(name)):
            raise InputError(f"The device {name} cannot be used ({fault}).", "Choose auto or cpu.")
        return torch.device(name)
    if not torch.cuda.is_available() and not torch.backends.mps.is_available():
        return CPU
    device = torch.device("cuda" if torch.cuda.is_available() else "mps")
    if fault := _fault_of(device):
        reporter.notice(Note(f"The GPU cannot be used ({fault}), so the CPU is used."))
        return CPU
    return device


def _fault_of(device: torch.device) -> str | None:
    """Return why a device fails a small test. A build of torch may lack kernels for a GPU that it lists."""
    try:
        cube = torch.ones(1, 1, 2, 2, 2, device=device)
        torch.conv_transpose3d(torch.conv3d(cube, cube), cube).sum().item()
    except (RuntimeError, AssertionError) as error:  # torch asserts where it was built without CUDA
        return str(error).splitlines()[0]
    return None


def fast_dtype(device: torch.device) -> torch.dtype:
    """A 16-bit type where the hardware computes in it; emulating one is slower than float32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    dtype = fast_dtype(device)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def memory_format(device: torch.device) -> torch.memory_format:
    return torch.contiguous_format if device.type == "mps" else torch.channels_last_3d


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return int(psutil.virtual_memory().available)


def with_room(device: torch.device, floats: int) -> torch.device:
    """Return the device if so many values fit well into its memory, and otherwise the CPU."""
    return device if device != CPU and 4 * floats < free_bytes(device) / 2 else CPU


def cpu_in_place_of(full: torch.device, reporter: Reporter) -> torch.device:
    """Where to go on once a device has run out of memory."""
    if full == CPU:
        raise out_of_memory()
    reporter.notice(Note("The GPU ran out of memory, so the CPU is used."))
    return CPU


def full_device(error: Exception, in_use: torch.device) -> torch.device | None:
    """The device whose memory ran out, or None if the error is of another kind."""
    if main_memory_ran_out(error):
        return CPU
    if isinstance(error, torch.cuda.OutOfMemoryError) or _GPU_IS_FULL.search(str(error)):
        return in_use
    return None
