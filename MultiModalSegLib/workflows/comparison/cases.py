"""One case of a comparison: every contender's labels, scored against the reference or each other."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from MultiModalSegLib import __version__
from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.reading import grid_of_source
from MultiModalSegLib.evaluation.comparison import ComparedCase, Entry
from MultiModalSegLib.evaluation.error_maps import DISAGREEMENT, ERRORS, disagreement_map, error_map
from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.scoring import blank_rows, common_grid, score
from MultiModalSegLib.evaluation.swaps import Swap, find_swap
from MultiModalSegLib.io.formats import is_dicom
from MultiModalSegLib.io.results import write_labels
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.labels.labelling import Labelling
from MultiModalSegLib.labels.matching import (
    match_other_task,
    match_prediction,
    match_reference,
    match_unreferenced,
)
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.messages import Failure, InputError, Note, notes_of
from MultiModalSegLib.models.suitability import essence
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.workflows.comparison.contenders import Contender, file_name
from MultiModalSegLib.workflows.comparison.saved import SavedFile

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.comparison.model_runs import ModelRunner

FOLDERS = ("segmentations", "maps")


@dataclass(frozen=True)
class ComparisonPlan:
    contenders: Sequence[Contender]
    task: Task | None  # None leaves it to the labels
    runner: "ModelRunner | None"  # None where only ready-made segmentations are compared
    choices: LabelChoices
    output: Path

    def labels_file(self, case: str, contender: str) -> Path:
        return self.output / FOLDERS[0] / file_name(contender) / f"{file_name(case)}.seg.nrrd"

    def map_file(self, case: str, contender: str | None) -> Path:
        kind = "disagreement" if contender is None else f"errors-{file_name(contender)}"
        return self.output / FOLDERS[1] / f"{file_name(case)}-{kind}.seg.nrrd"


@dataclass
class Answers:
    """Filled in contender by contender, since one that fails must not stop the rest."""

    case: str
    inputs: dict[str, str]
    reference: Labelling | None = None
    entries: dict[str, Entry] = field(default_factory=dict)
    labellings: dict[str, Labelling] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)

    @contextmanager
    def attempt(self, contender: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failures.append(Failure(self.case, notes_of(error), contender))


@dataclass(frozen=True)
class CaseScores:
    compared: ComparedCase
    rows: list[Row]
    agreement: list[Row]
    failures: list[Failure]
    convention: Convention | None
    used_matches: set[str]


def answers_to(
    case: Case,
    reference: Path | None,
    plan: ComparisonPlan,
    settled: Collection[Convention],
    reporter: Reporter,
) -> Answers:
    """The reference is understood first, so that no model runs for a case that cannot be scored."""
    inputs = {name: f"{case.source_of(name)}" for name in case.scans} if plan.runner else {}
    answers, found = Answers(case.name, inputs), {}
    for contender in plan.contenders:
        with answers.attempt(contender.name):
            if contender.ready:
                answers.entries[contender.name] = Entry(contender.name, contender.ready.file_for(case.name))
                found[contender.name] = read_segments(
                    answers.entries[contender.name].file, is_reference=False
                )
    task = plan.task
    if reference:
        wanted = read_segments(
            reference, scan_grid=_first_grid(case, plan, found) if is_dicom(reference) else None
        )
        answers.reference = match_reference(wanted, plan.choices, task, list(found.values()), settled)
        task = answers.reference.task
    if plan.runner:
        found |= _run_models(case, plan, plan.runner, answers, reporter)
    guide = answers.reference
    if task is None and found:
        guide = match_unreferenced(found, plan.choices, settled)
        task = guide.task
    for contender in (one for one in plan.contenders if one.name in found):
        assert task
        name, own = contender.name, contender.models[0].spec.task if contender.models else task
        with answers.attempt(name):
            if guide and guide.segments is found[name]:
                labelling = guide
            elif (own.name, essence(own)) == (task.name, essence(task)):
                labelling = match_prediction(found[name], name, plan.choices, task, guide)
            else:
                labelling = match_other_task(found[name], name, plan.choices, own, task, guide)
            others = [answers.reference] if answers.reference else answers.labellings.values()
            for other in others:
                common_grid([other.segments, labelling.segments])  # refuses labels that lie elsewhere
            answers.labellings[name] = labelling
    if not answers.labellings:
        raise InputError.of(note for failure in answers.failures for note in failure.notes)
    return answers


def _first_grid(case: Case, plan: ComparisonPlan, found: Mapping[str, Segments]) -> Grid | None:
    """What to fill a reference's contours on."""
    source = case.grid_source(plan.task) if plan.task and not case.problem else None
    return grid_of_source(source) if source else next((one.own_grid for one in found.values()), None)


def _run_models(
    case: Case, plan: ComparisonPlan, runner: "ModelRunner", answers: Answers, reporter: Reporter
) -> dict[str, Segments]:
    scans, found = runner.scans_of(case), {}
    running = [contender for contender in plan.contenders if contender.models]
    for index, contender in enumerate(running):
        share = reporter.part(index / len(running), (index + 1) / len(running), f"{contender.name}: ")
        with answers.attempt(contender.name):
            entry = runner.run(contender, scans, plan.labels_file(case.name, contender.name), share)
            answers.entries[contender.name] = entry
            found[contender.name] = read_segments(entry.file, is_reference=False)
    return found


def scores_of(answers: Answers, plan: ComparisonPlan, with_maps: bool) -> CaseScores:
    reference, labellings = answers.reference, answers.labellings
    entries = {name: answers.entries[name] for name in labellings}
    rows, agreement, disagreement = [], [], None
    if reference:
        for name in (contender.name for contender in plan.contenders):
            entry = entries.get(name)
            about: Row = {"trained_on": entry and entry.trained_on, "seconds": entry and entry.seconds}
            about["convention"] = reference.reading.convention
            scored = score(labellings[name], reference) if entry else blank_rows(reference)
            swap = find_swap(labellings[name], reference, scored) if entry else None
            if entry and swap:
                entries[name] = entry = replace(entry, notes=(*entry.notes, swap.note))
            rows += [
                {"case": answers.case, "model": name, **row, **about, **_caveats(row, entry, swap=swap)}
                for row in scored
            ]
            if entry and with_maps:
                grid = common_grid([reference.segments, labellings[name].segments])
                errors, file = error_map(labellings[name], reference, grid), plan.map_file(answers.case, name)
                saved, kept = _saved(errors, ERRORS, file)
                entries[name] = replace(entry, error_map=saved, notes=(*entry.notes, *kept))
    else:
        for one, other in combinations(labellings, 2):
            scored = score(labellings[one], labellings[other], lesion_wise=False)
            agreement += [
                {
                    "case": answers.case,
                    "model": one,
                    "other": other,
                    **row,
                    **_caveats(row, entries[one], entries[other]),
                }
                for row in scored
            ]
        if with_maps and len(labellings) > 1:
            grid = common_grid([labelling.segments for labelling in labellings.values()])
            differing = disagreement_map(list(labellings.values()), grid)
            disagreement, kept = _saved(differing, DISAGREEMENT, plan.map_file(answers.case, None))
            name, entry = next(iter(entries.items()))
            entries[name] = replace(entry, notes=(*entry.notes, *kept))
    everyone = ({REFERENCE: reference} if reference else {}) | labellings
    first = next(iter(everyone.values()))
    compared = ComparedCase(
        answers.case,
        reference.segments.path if reference else None,
        first.task.scored_names,
        tuple(entries.values()),
        tuple(labelling.reading for labelling in everyone.values()),
        disagreement,
        answers.inputs,
    )
    convention = reference.evident_convention if reference else None
    used = plan.choices.used_by({name: labelling.segments for name, labelling in everyone.items()})
    return CaseScores(compared, rows, agreement, answers.failures, convention, used)


def _caveats(row: Row, entry: Entry | None, *others: Entry, swap: Swap | None = None) -> Row:
    """Whether the row's predicted volume is a lower bound, and the warnings about its structure."""
    if entry is None:
        return {"at_least": False, "warning": ""}
    notes = [note for one in (entry, *others) for note in one.notes if note.is_warning]
    causes = dict.fromkeys(note.cause for note in notes if note.subject == row["structure"])
    if swap and row["structure"] in swap.affected:
        causes[swap.note.cause] = None
    return {"at_least": row["structure"] in entry.at_least, "warning": " ".join(causes)}


def _saved(labels: Volume, kind: Task, path: Path) -> tuple[Path, tuple[Note, ...]]:
    saved = SavedFile.at_or_beside(path)
    write_labels(labels, saved.path, kind, kind.structures, f"MultiModalSeg {__version__}")
    saved.write_record({})
    return saved.path, saved.notes
