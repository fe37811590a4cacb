"""Choices that are made once the networks are trained, on cases that neither train them nor score them."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.statistics import grouped
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import ModelSpec, Postprocessing
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.card import Trial
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.runs.run import Run

_GAIN_ON_ONE_CASE = 0.05  # in mean Dice; the gain that is asked for falls with the root of the cases' number
_HARMLESS_LOSS = 0.002  # of Dice


def parent_is_better(model: Model, run: Run, reporter: Reporter) -> bool:
    """Whether a fine-tuned model fails to beat its parent by more than chance might give."""
    parent, cases = run.setup.rival, run.setup.choosing_cases
    if not parent:
        return False
    pairs = [both for both in _rows_of([model, parent], cases, run, reporter) if all(both)]
    if not pairs:
        cause = "No case was held out to compare the fine-tuned weights with the parent's."
        reporter.notice(Note(cause, code="unchecked", level="warning"))
        return False
    own, parents = (fmean(fmean(row["dice"] for row in both[side]) for both in pairs) for side in (0, 1))
    keep_parent = own - parents < _GAIN_ON_ONE_CASE / len(pairs) ** 0.5
    cause = (
        f"On {len(pairs)} held-out case(s), fine-tuning took the mean Dice from {parents:.3f} to {own:.3f}."
    )
    if keep_parent:
        cause += " That is no clear gain, so the model has its parent's weights."
        reporter.notice(Note(cause, "Train for longer, or on more cases.", "parent-kept", level="warning"))
    else:
        reporter.notice(Note(cause))
    return keep_parent


def with_checked_clean_up(model: Model, run: Run, reporter: Reporter) -> ModelSpec:
    """Drop each step of the planned clean-up that lowers a structure's Dice."""
    spec, planned = model.spec, model.spec.postprocessing
    if not run.setup.recipe.split.check_clean_up or not run.setup.choosing_cases:
        return spec
    bare = replace(planned, largest_piece=(), smallest_ml=0.0)
    options = (bare, replace(planned, smallest_ml=0.0), replace(planned, largest_piece=()))
    models = [replace(model, spec=replace(spec, postprocessing=option)) for option in options]
    outcomes = _rows_of(models, run.setup.choosing_cases, run, reporter)
    before, by_piece, by_size = (_mean_dices([rows[index] for rows in outcomes]) for index in range(3))

    def harms(after: dict[str, float], name: str) -> bool:
        return after.get(name, 0) < before.get(name, 0) - _HARMLESS_LOSS

    chosen = replace(
        planned,
        largest_piece=tuple(name for name in planned.largest_piece if not harms(by_piece, name)),
        smallest_ml=0.0 if any(harms(by_size, name) for name in before) else planned.smallest_ml,
    )
    text = f"Clean-up: {_described(chosen)}."
    reporter.notice(Note(text))
    return replace(
        spec, postprocessing=chosen, card=replace(spec.card, training=f"{spec.card.training} {text}")
    )


def _rows_of(
    models: Sequence[Model], cases: Sequence[LabelledCase], run: Run, reporter: Reporter
) -> list[list[list[Row]]]:
    """For each case and model, its rows; none where the model cannot do the case."""

    def rows_of_case(number: int) -> list[list[Row]]:
        reporter.progress(f"Trying {cases[number].name}", number / len(cases))
        reporter.stop_if_requested()
        try:
            trial = Trial(cases[number], run, reuses_probabilities=True)
            return [trial.rows(model) for model in models]
        except InputError:
            return [[] for _ in models]

    return run.processes.map(rows_of_case, range(len(cases)))


def _mean_dices(cases: Sequence[Sequence[Row]]) -> dict[str, float]:
    groups = grouped([row for rows in cases for row in rows], "structure")
    return {name: fmean(row["dice"] for row in rows) for (name,), rows in groups.items()}


def _described(chosen: Postprocessing) -> str:
    steps = []
    if chosen.largest_piece:
        steps.append(f"only the largest piece is kept of {', '.join(chosen.largest_piece)}")
    if chosen.smallest_ml:
        steps.append(f"findings under {chosen.smallest_ml:g} ml are dropped")
    return ", and ".join(steps) or "none"
