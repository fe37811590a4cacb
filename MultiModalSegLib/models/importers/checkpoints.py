"""Reading other programs' torch checkpoints without running anything in them."""

from io import BytesIO
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor

from MultiModalSegLib.io.archives import DAMAGE
from MultiModalSegLib.messages import InputError, require


class _Skipped:
    """Stands in for the NumPy values in a checkpoint's training log, so that NumPy never builds them."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


_NUMPY_NAMES = (
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
)


def read_checkpoint(path: Path) -> dict[str, Any]:
    require(path.is_file(), f"{path} is missing, and it holds the weights.", "Fetch the whole model again.")
    try:
        with torch.serialization.safe_globals([(_Skipped, name) for name in _NUMPY_NAMES]):
            content = torch.load(BytesIO(path.read_bytes()), map_location="cpu", weights_only=True)
    except (*DAMAGE, UnpicklingError, RuntimeError, LookupError) as error:
        raise InputError(
            f"{path} is damaged, or holds code as well as weights, so it was not loaded.",
            "Fetch it again, or ask its author for a checkpoint of plain tensors.",
        ) from error
    require(isinstance(content, dict), f"{path} holds no named weights.", "Give a saved state dict.")
    return content


def named_tensors(content: object, path: Path) -> dict[str, Tensor]:
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"{path} holds no network weights where they are expected.", "Check the model.")
    return dict(content)


def for_our_arrays(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Transpose the kernels, since MONAI indexes arrays x, y, z and we index them z, y, x."""
    return {name: value.transpose(2, 4) if value.dim() == 5 else value for name, value in state.items()}
