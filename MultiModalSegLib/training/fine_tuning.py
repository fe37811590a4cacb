"""What a fine-tuned model takes from the model that it starts from."""

import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.models.folder import Model, with_checksums, write_description
from MultiModalSegLib.models.spec import RESEARCH_ONLY, ModelSpec
from MultiModalSegLib.models.suitability import has_task
from MultiModalSegLib.models.weights import build_network, load_member
from MultiModalSegLib.storage import file_checksum, whole_or_nothing
from MultiModalSegLib.training.recipe import Recipe

FINE_TUNING_RATE = 1e-3


def is_part_of(task: Task, other: Task) -> bool:
    """Whether data for `task` are also data for `other`."""
    known = {structure.value: structure.name for structure in other.structures}
    return set(task.input_names) == set(other.input_names) and all(
        s.name in known.values() or (s.name == str(s.value) and s.value in known) for s in task.structures
    )


def inherited_tables(parent: ModelSpec, task: Task) -> dict[str, Any]:
    """The tables of a recipe that the parent's weights depend on. For another task, only its network."""
    names = (
        ("network", "preprocessing", "outputs", "postprocessing") if has_task(parent, task) else ("network",)
    )
    return {name: asdict(getattr(parent, name)) for name in names}


def first_weights(parent: Model, recipe: Recipe, fold: int) -> dict[str, Tensor]:
    """Each fold starts from a member of the parent. Layers whose shape the new task changes start afresh."""
    state = load_member(parent.spec, parent.weights_files[fold % len(parent.weights_files)]).state_dict()
    own = build_network(recipe.network, recipe.task, recipe.outputs).state_dict()
    return {name: value for name, value in state.items() if name in own and own[name].shape == value.shape}


def weights_mark(parent: Model | None) -> str | None:
    return file_checksum(parent.weights_files[0])[:20] if parent else None


def kept_parent(spec: ModelSpec, parent: Model, folder: Path) -> ModelSpec:
    """Put the parent's weights in place of the fine-tuned ones in `folder`, and return their description."""
    with whole_or_nothing(folder) as draft:
        draft.mkdir()
        for path in parent.weights_files:
            shutil.copyfile(path, draft / path.name)
        text = "Fine-tuning gave no clear gain on held-out cases, so these are its parent's weights."
        card = replace(spec.card, training=f"{text} {parent.spec.card.training}".strip())
        kept = with_checksums(replace(parent.spec, card=card), draft)
        write_description(draft, kept)
        shutil.rmtree(folder)
    return kept


def with_ancestry(spec: ModelSpec, parent: ModelSpec) -> ModelSpec:
    """The parent's data shaped these weights too, so their hashes, credits and terms stay with them."""
    card = spec.card
    terms = [text for text in dict.fromkeys((parent.card.terms, card.terms)) if text != RESEARCH_ONLY]
    training = f"{card.training} Fine-tuned from another model. {parent.card.training}".strip()
    return replace(
        spec,
        card=replace(
            card,
            terms=" ".join(terms) or RESEARCH_ONLY,
            data=tuple(dict.fromkeys(card.data + parent.card.data)),
            training=training,
        ),
        training_fingerprints=tuple(sorted({*spec.training_fingerprints, *parent.training_fingerprints})),
        window=parent.window,
    )
