"""Segmentation of brain tumours and the heart. The calls load on first use, so importing needs no torch."""

from importlib import import_module
from typing import Any

from MultiModalSegLib.messages import InputError

__version__ = "0.3.0"

__all__ = ["InputError", "compare", "evaluate", "inspect_model", "segment", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "inspect" if name == "inspect_model" else name
    return getattr(import_module(f"{__name__}.workflows.{module}"), name)
