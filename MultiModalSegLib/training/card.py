"""Scoring a finished model on the cases that were kept from it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

from MultiModalSegLib.data.declaration import is_builtin
from MultiModalSegLib.evaluation.scoring import score_label_maps
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.spec import ModelSpec, Score
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.reading import read_labelled_exam
from MultiModalSegLib.training.recipe import Recipe
from MultiModalSegLib.training.runs.run import Run

CaseScore = tuple[str, str, float]  # which cases, which structure, and its Dice


def card_scores(model: Model, run: Run, reporter: Reporter) -> tuple[Score, ...]:
    """Validation cases are scored by the whole ensemble, and each fold's test cases by its own network."""
    trials = [("Validation", model, item) for item in run.setup.validation]
    for number, alone in enumerate(model.members_alone().values()):
        kind = "Out-of-fold" if len(model.spec.members) > 1 else "Held-out"
        trials += [(kind, alone, item) for item in run.setup.test_cases(number)]

    def score_trial(number: int) -> tuple[list[CaseScore], list[Note]]:
        kind, scored, item = trials[number]
        reporter.progress(f"Scoring {item.name}", number / len(trials))
        reporter.stop_if_requested()
        try:
            return _case_scores(kind, scored, item, run), []
        except InputError as error:  # a case that cannot be scored must not cost the trained model
            return [], [note.prefixed(f"{item.name} is left out of the scores. ") for note in error.notes]

    dices = defaultdict(list)
    for scores, notes in run.processes.map(score_trial, range(len(trials))):
        for note in notes:
            reporter.notice(replace(note, level="note"))
        for cases_from, structure, dice in scores:
            dices[cases_from, structure].append(dice)
    return tuple(Score(*key, round(fmean(own), 4), len(own)) for key, own in dices.items())


def _case_scores(kind: str, model: Model, item: LabelledCase, run: Run) -> list[CaseScore]:
    task = model.spec.task
    exam, reference = read_labelled_exam(item, task)
    require(
        not {scan.fingerprint() for scan in exam.scans.values()} & _learnt_from(model, run, kind),
        "Its scan was trained on, under another name or by the model that this one started from.",
    )
    predicted = segment_exam(OpenExam(exam), [model], run.device, SILENT).labels
    scans = "" if task.paired else " " + next(i.title for i in task.inputs if i.name in exam.scans)
    labelled = f", {item.convention.title} labels" if is_builtin(task) else ""
    return [
        (f"{kind}{scans}{labelled}", row["structure"], row["dice"])
        for row in score_label_maps(predicted, reference, task, item.convention)
        if row["dice"] is not None
    ]


def _learnt_from(model: Model, run: Run, kind: str) -> set[str]:
    """The model's own hashes cover all its folds, so they say nothing about one of several."""
    if kind != "Out-of-fold":
        return set(model.spec.training_fingerprints)
    return set(run.setup.parent.spec.training_fingerprints) if run.setup.parent else set()


@dataclass(frozen=True)
class SeenCase:
    fingerprints: tuple[str, ...]
    inputs: tuple[str, ...]
    is_negative: bool = False


def with_provenance(spec: ModelSpec, recipe: Recipe, seen: Iterable[SeenCase], steps: int) -> ModelSpec:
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
