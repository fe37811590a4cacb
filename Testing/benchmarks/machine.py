"""What the figures were measured on."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from MultiModalSegLib.inference.devices import CPU, fast_dtype


def describe(device: str) -> dict[str, Any]:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "threads": torch.get_num_threads(),
        "bf16": fast_dtype(CPU) == torch.bfloat16,
        "gpu": torch.cuda.get_device_name() if device == "cuda" else None,
        "versions": {name: _version(name) for name in ("torch", "MONAI", "nnunetv2")},
    }


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "absent"
