"""What a model records of the cases that it was trained on: their number and hashes, never their names."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from MultiModalSegLib.models.spec import ModelSpec
from MultiModalSegLib.training.recipe import Recipe


@dataclass(frozen=True)
class Seen:
    fingerprints: tuple[str, ...]
    inputs: tuple[str, ...]
    is_negative: bool = False


def with_provenance(spec: ModelSpec, recipe: Recipe, seen: Iterable[Seen], steps: int) -> ModelSpec:
    cases = set(seen)
    negatives = sum(case.is_negative for case in cases)
    text = f"{len(spec.members)} network(s), {steps} steps in all, on {len(cases) - negatives} labelled cases"
    text += f" and {negatives} scans with none of the structures." if negatives else "."
    inputs = {name for case in cases if not case.is_negative for name in case.inputs}
    return replace(
        spec,
        postprocessing=recipe.postprocessing,
        trained_inputs=tuple(name for name in recipe.task.input_names if name in inputs),
        card=replace(recipe.card, training=f"{text} {recipe.card.training}".strip()),
        training_fingerprints=tuple(sorted({mark for case in cases for mark in case.fingerprints})),
    )
