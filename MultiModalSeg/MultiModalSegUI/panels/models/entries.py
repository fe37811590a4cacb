"""The rows of the Models panel: what is on this computer, and what can be downloaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from MultiModalSegLib.messages import InputError
from MultiModalSegLib.models.catalogue import BUNDLED, model_folders
from MultiModalSegLib.models.folder import Model, open_model
from MultiModalSegLib.models.public import PublicModel, public_models

from ..model_cards import describe


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    description: str
    state: Literal["no", "added", "damaged", "bundled"] = "no"  # whether it is on this computer
    model: Model | None = None  # if it is, and opens


def own_entries() -> list[Entry]:
    entries = []
    for name, folder in model_folders().items():
        try:
            model = open_model(folder)
        except InputError as error:
            entries.append(Entry(name, "", str(error), "damaged"))
        else:
            state: Literal["added", "bundled"] = "bundled" if folder.parent == BUNDLED else "added"
            entries.append(Entry(name, model.spec.task.title, describe([model]), state, model))
    return entries


def public_entries(own: Sequence[Entry]) -> list[Entry]:
    """The public models, each in its place whether it is added or not, and then the rest of `own`."""
    rest = {entry.name.casefold(): entry for entry in own}
    entries = []
    for public in public_models().values():
        if added := rest.pop(public.name.casefold(), None):
            entries.append(replace(added, title=public.title))
        else:
            entries.append(Entry(public.name, public.title, _description(public)))
    return [*entries, *rest.values()]


def _description(public: PublicModel) -> str:
    lines = [
        f"{public.name}: {public.summary}",
        f"Not validated on: {public.not_validated_on}",
        f"Size: {public.size_text}",
        f"Licence: {public.licence}",
    ]
    return "\n".join(lines)
