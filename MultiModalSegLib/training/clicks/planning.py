"""What a click model's recipe takes from the model whose mistakes it learns to correct."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from MultiModalSegLib.messages import require
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.training.recipe import merged, settings_table


def with_segmenter_tables(table: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The task and the preprocessing, where the recipe does not give them. Other recipes stay as they are."""
    clicks = merged(table, settings_table(settings)).get("clicks")
    if not isinstance(clicks, dict) or not (name := clicks.get("errors_from")):
        return table
    spec = find_model(str(name)).spec
    require(
        not spec.nnunet and not spec.window and not spec.corrects,
        f"{name} cannot make the mistakes for a click model.",
        "Name a segmenting model that was trained here, or none.",
    )
    return merged({"task": asdict(spec.task), "preprocessing": asdict(spec.preprocessing)}, table)
