"""Segmentation of brain tumours and the heart. The calls load on first use, so importing needs no torch."""

from importlib import import_module
from typing import Any

from MultiModalSegLib.errors import InputError

__version__ = "0.2.0"

_CALLS = ("segment", "evaluate", "compare", "train")
__all__ = ["InputError", "compare", "evaluate", "segment", "train"]


def __getattr__(name: str) -> Any:
    if name not in _CALLS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.workflows.{name}"), name)
