"""What a model's card says: what it was trained on, and its scores on the cases that were kept from it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.scoring import score_label_maps
from MultiModalSegLib.evaluation.statistics import defined, grouped
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import ModelSpec, Score
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.training.clicks.scoring import CLICKS_FOR_CARD, clicked_from_nothing
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.reading import read_labelled_exam
from MultiModalSegLib.training.runs.run import Run, Setup

_OUT_OF_FOLD = "Out-of-fold"


class Trial:
    """One labelled case, open for several models to be scored on it."""

    def __init__(self, item: LabelledCase, run: Run, reuses_probabilities: bool = False) -> None:
        self._item, self._run = item, run
        self.exam, self._reference = read_labelled_exam(item, run.setup.recipe.task)
        self._opened = OpenExam(self.exam, reuses_probabilities)

    def rows(self, model: Model) -> list[Row]:
        """A row for each structure and region that can be scored."""
        if model.spec.corrects:
            labels = clicked_from_nothing(model, self.exam, self._reference, self._item.convention)
        else:
            labels = segment_exam(self._opened, [model], self._run.device, SILENT).labels
        rows = score_label_maps(labels, self._reference, self._run.setup.recipe.task, self._item.convention)
        return [row for row in rows if row["dice"] is not None]


def card_scores(model: Model, run: Run, reporter: Reporter, is_parent: bool = False) -> tuple[Score, ...]:
    """Validation and test cases are scored by the whole ensemble, and each fold's by its own network.

    A model that `is_parent` has its parent's weights, so it has no folds of its own.
    """
    setup, members = run.setup, list(model.members_alone().values())
    trials = [("Test" if item.for_testing else "Validation", model, item) for item in setup.validation]
    for number in range(len(setup.folds)):
        kind = _OUT_OF_FOLD if len(setup.folds) > 1 and not is_parent else "Held-out"
        trials += [(kind, model if is_parent else members[number], item) for item in setup.test_cases(number)]

    def score_trial(number: int) -> tuple[list[Row], list[Note]]:
        kind, scored, item = trials[number]
        reporter.progress(f"Scoring {item.name}", number / len(trials))
        reporter.stop_if_requested()
        try:
            return _case_rows(kind, scored, item, run, is_parent), []
        except InputError as error:  # a case that cannot be scored must not cost the trained model
            return [], [note.prefixed(f"{item.name} is left out of the scores. ") for note in error.notes]

    outcomes = run.processes.map(score_trial, range(len(trials)))
    for note in (note for _, notes in outcomes for note in notes):
        reporter.notice(replace(note, level="note"))
    groups = grouped([row for rows, _ in outcomes for row in rows], "cases_from", "structure")
    return tuple(_score(cases_from, structure, rows) for (cases_from, structure), rows in groups.items())


def _case_rows(kind: str, model: Model, item: LabelledCase, run: Run, is_parent: bool) -> list[Row]:
    setup, task, trial = run.setup, model.spec.task, Trial(item, run)
    # The model's own hashes cover all its folds, so they say nothing about one of several.
    learner = setup.parent if kind == _OUT_OF_FOLD else model
    seen = set(learner.spec.training_fingerprints if learner else ())
    require(
        not seen & {scan.fingerprint() for scan in trial.exam.scans.values()},
        "Its scan was trained on, under another name or by the model that this one started from.",
    )
    rows, parents = trial.rows(model), {}
    if setup.rival:
        with suppress(InputError):  # the parent may not take these scans
            parents = {
                row["structure"]: row["dice"] for row in (rows if is_parent else trial.rows(setup.rival))
            }
    scans = "" if task.paired else " " + next(i.title for i in task.inputs if i.name in trial.exam.scans)
    labelled = f", {item.convention.title} labels" if is_builtin(task) else ""
    clicks = f", from no labels with {CLICKS_FOR_CARD} clicks" if model.spec.corrects else ""
    cases_from = f"{kind}{scans}{labelled}{clicks}"
    return [row | {"cases_from": cases_from, "parent_dice": parents.get(row["structure"])} for row in rows]


def _score(cases_from: str, structure: str, rows: Sequence[Row]) -> Score:
    distances, parents = defined(rows, "hd95_mm"), defined(rows, "parent_dice")
    return Score(
        cases_from,
        structure,
        dice=round(fmean(defined(rows, "dice")), 4),
        cases=len(rows),
        hd95_mm=round(fmean(distances), 2) if distances else None,
        hd95_undefined=len(rows) - len(distances),
        parent_dice=round(fmean(parents), 4) if len(parents) == len(rows) else None,
    )


@dataclass(frozen=True)
class SeenCase:
    fingerprints: tuple[str, ...]
    inputs: tuple[str, ...]
    is_negative: bool = False


def with_provenance(spec: ModelSpec, setup: Setup, seen: Iterable[SeenCase], steps: int) -> ModelSpec:
    """Unless the recipe has a summary, the card says only what the data themselves show."""
    recipe, task, cases = setup.recipe, setup.recipe.task, set(seen)
    negatives = sum(case.is_negative for case in cases)
    text = f"{len(spec.members)} network(s), {steps} steps in all, on {len(cases) - negatives} labelled cases"
    text += f" and {negatives} scans with none of the structures." if negatives else "."
    names = {name for case in cases if not case.is_negative for name in case.inputs}
    inputs = [item for item in task.inputs if item.name in names]
    taught = ", ".join(s.title for s in task.structures if s.name not in setup.untaught)
    scans = (", " if task.paired else " or ").join(item.title for item in inputs)
    summary = recipe.card.summary or f"Labels: {taught}. Scans: {scans}."
    return replace(
        spec,
        postprocessing=recipe.postprocessing,
        trained_inputs=tuple(item.name for item in inputs),
        card=replace(recipe.card, summary=summary, training=f"{text} {recipe.card.training}".strip()),
        training_fingerprints=tuple(sorted({mark for case in cases for mark in case.fingerprints})),
    )
