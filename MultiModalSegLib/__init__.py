"""Segmentation of brain tumours and the heart. The calls load on first use, so importing needs no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from MultiModalSegLib.messages import InputError, Note

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.compare import compare
    from MultiModalSegLib.workflows.evaluate import evaluate
    from MultiModalSegLib.workflows.export import export
    from MultiModalSegLib.workflows.follow import follow
    from MultiModalSegLib.workflows.inspect import inspect_model
    from MultiModalSegLib.workflows.measure import measure
    from MultiModalSegLib.workflows.models import add_model
    from MultiModalSegLib.workflows.refine import refine
    from MultiModalSegLib.workflows.segment import segment
    from MultiModalSegLib.workflows.train import train

__version__ = "0.4.0"

__all__ = [
    "InputError",
    "Note",
    "add_model",
    "compare",
    "evaluate",
    "export",
    "follow",
    "inspect_model",
    "measure",
    "refine",
    "segment",
    "train",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"inspect_model": "inspect", "add_model": "models"}.get(name, name)
    return getattr(import_module(f"{__name__}.workflows.{module}"), name)
