"""Predictions that have the right shapes under the wrong names, as when two data sets number them apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.scoring import common_grid
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.labels.labelling import Labelling
from MultiModalSegLib.messages import Note

_POOR_DICE, _MATCHING_DICE = 0.25, 0.4


@dataclass(frozen=True)
class Swap:
    note: Note
    affected: frozenset[str]  # the structures and regions whose scores would change


def find_swap(predicted: Labelling, reference: Labelling, rows: Sequence[Row]) -> Swap | None:
    """Two or more structures that each miss their namesake and match another. `rows` are the scores.

    One alone is a common error of models, such as calling all of a necrotic core enhancing.
    """
    task = reference.task
    fair = {row["structure"] for row in rows if (row["dice"] or 0) >= _POOR_DICE}
    poor = [name for name in task.structure_names if name not in fair]
    missed = [row["structure"] for row in rows if row["structure"] in poor and row["reference_ml"]]
    strays = [name for name in poor if name in predicted.formulas]
    if len(missed) < 2 or len(strays) < 2:
        return None
    matches = _best_matches(predicted, strays, reference, missed)
    if len({true for true, _ in matches.values()}) < 2:
        return None
    affected = frozenset(
        name
        for name in task.scored_names
        for own, (true, _) in matches.items()
        if (own in task.parts(name)) != (true in task.parts(name))
    )
    return Swap(_note(predicted, matches), affected)


def _best_matches(
    predicted: Labelling, strays: Sequence[str], reference: Labelling, missed: Sequence[str]
) -> dict[str, tuple[str, float]]:
    """For each of `strays` that matches one of `missed`: that one, and their Dice."""
    grid = common_grid([reference.segments, predicted.segments])
    predicted_mask, reference_mask = predicted.masks_on(grid), reference.masks_on(grid)
    places = {name: np.flatnonzero(reference_mask(name)) for name in missed}
    matches = {}
    for own in strays:
        mask = predicted_mask(own).ravel()
        size = np.count_nonzero(mask)
        dice, true = max(
            (float(2 * np.count_nonzero(mask[voxels]) / (size + len(voxels))), name)
            for name, voxels in places.items()
        )
        if dice >= _MATCHING_DICE:
            matches[own] = true, dice
    return matches


def _note(predicted: Labelling, matches: Mapping[str, tuple[str, float]]) -> Note:
    pairs = (
        f"{own} matches the reference's {true} (Dice {dice:.2f})" for own, (true, dice) in matches.items()
    )
    cause = f"The labels look swapped: {', '.join(pairs)}."
    keys = [(match.key, match.structure or "") for match in predicted.reading.matches]
    examples = [f"{key}={matches[own][0]}" for key, own in keys if own in matches]
    if marked_task(predicted.segments.header) or not examples:  # our own results say what they mean
        remedy, option, example = "Check what the reference's values mean.", "convention", "NAME"
    else:
        remedy, option, example = "If they mean something else, match each of them.", "match", examples[0]
    return Note(cause, remedy, "swapped-labels", option=option, example=example, level="warning")
