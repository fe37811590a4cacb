"""Score predictions against references, from files to rows. Nothing here needs torch."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.datasets.frames import files_for, frame_for, frames_apart, has_frames
from MultiModalSegLib.datasets.label_folders import (
    LabelFiles,
    Likeness,
    find_label_files,
    is_cohort,
    label_file,
)
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.evaluation.metrics import Row
from MultiModalSegLib.evaluation.scoring import score
from MultiModalSegLib.evaluation.statistics import summarise
from MultiModalSegLib.evaluation.swaps import find_swap
from MultiModalSegLib.io.dataset_json import description_file
from MultiModalSegLib.io.memory import NAMELESS, MemoryPath
from MultiModalSegLib.io.tables import check_table_files, write_csv
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.labels.labelling import Interpretation
from MultiModalSegLib.labels.matching import match_prediction, match_reference
from MultiModalSegLib.labels.reading import read_pair
from MultiModalSegLib.messages import Failure, InputError, Note, require, to_look_at
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, refuse_to_replace, write_json
from MultiModalSegLib.workflows.cohorts import CaseList, list_file, score_cohort, selected
from MultiModalSegLib.workflows.given_images import Given, cases_in, given_labels

PREDICTION = "prediction"

_MOST_THREADS = 4  # each holds one case in memory

_Pair = tuple[LabelFiles | None, LabelFiles | None]


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]  # one for each case and structure
    summary: list[Row]  # one for each structure
    readings: dict[str, tuple[Interpretation, ...]]  # by case: the conventions and matches that were used
    failures: list[Failure]  # of a cohort, which goes on past a bad case; a single case raises

    @property
    def to_look_at(self) -> dict[str, list[Note]]:
        """By case, the errors of what failed and the warnings about the rest, such as swapped labels."""
        notes = {case: [note for one in own for note in one.notes] for case, own in self.readings.items()}
        return to_look_at(notes, self.failures)


@dataclass(frozen=True)
class _Scored:
    rows: list[Row]
    readings: tuple[Interpretation, ...]
    convention: Convention | None
    used_matches: set[str]


def evaluate(
    prediction: PathLike | Given,
    reference: PathLike | Given,
    *,
    task: str | None = None,
    json: PathLike | None = None,
    csv: PathLike | None = None,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    cases: CaseList | None = None,
    reporter: Reporter = SILENT,
) -> Evaluation:
    """Score a prediction against a reference, or a folder of predictions against a folder of references.

    Args:
        prediction: A label map, a segmentation saved by Slicer, or a folder of either. Or a SimpleITK or
            nibabel image, or what `segment` or `refine` returned.
        reference: The same for the true labels. In folders, files are paired by their cases' names.
        task: A built-in task's name. By default the reference decides.
        json: A file to write the rows to.
        csv: A file to write the rows to, as a table.
        convention: What the reference's values mean; "prediction:NAME" says so for the prediction.
        match: The structure that a segment or value marks, as in `{"Rim": "ET", "prediction:4": "none"}`.
        absent: Structures that the reference has no segment for because the patient has none.
        cases: The cases to score: names, or a file of them. By default all are scored.
        reporter: Receives progress and notes.

    Returns:
        An `Evaluation`. Each row has `case`, `structure`, `dice`, `hd95_mm` and the manual's other metrics.

    Example:
        >>> rows = evaluate("result.nii.gz", "case_seg.nii.gz", convention="brats2021").rows
    """
    known_task = builtin_task(task) if task else None
    choices = LabelChoices.parse(convention, match, absent, [PREDICTION])
    cases = (cases_in(prediction) or cases_in(reference)) if cases is None else cases
    prediction, reference = given_labels(prediction, PREDICTION), given_labels(reference, REFERENCE)
    pairs = _pairs(prediction, reference)
    names = selected(pairs, cases, reporter)
    outputs = [Path(path) for path in (json, csv) if path]
    require(
        len({path.resolve() for path in outputs}) == len(outputs), "The JSON and the CSV need a file each."
    )
    inputs = [path for pair in pairs.values() for files in pair if files for path in files.paths]
    descriptions = filter(None, {description_file(path.parent) for path in inputs})
    refuse_to_replace(outputs, [*inputs, *descriptions, *list_file(cases)])
    check_table_files(json, csv)
    started = count()

    def work(name: str, settled: Collection[Convention]) -> _Scored:
        predicted, wanted = pairs[name]
        if not (predicted and wanted):
            lack = f"{reference} holds no reference" if predicted else f"{prediction} holds no prediction"
            raise InputError(
                f"{lack} for this case.", "Add it, or list the cases.", option="cases", example="A,B"
            )
        found, true = read_pair(predicted.only(), wanted.only())
        truth = match_reference(true, choices, known_task, [found], settled)
        labels = match_prediction(found, PREDICTION, choices, truth.task, truth)
        rows = [{"case": name, **row, "convention": truth.reading.convention} for row in score(labels, truth)]
        used = choices.used_by({REFERENCE: true, PREDICTION: found})
        reading = labels.reading
        if swap := find_swap(labels, truth, rows):
            reading = replace(reading, notes=(*reading.notes, swap.note))
        return _Scored(rows, (truth.reading, reading), truth.evident_convention, used)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:

        def in_parallel(attempt: Callable[[str], Any], waiting: Sequence[str]) -> Iterator[Any]:
            for name, outcome in zip(waiting, pool.map(attempt, waiting), strict=True):
                reporter.progress(f"Scoring {name}", min(next(started) / len(names), 1))
                yield outcome

        try:
            done, failures = score_cohort(names, work, lambda scored: scored.convention, in_parallel)
        finally:
            pool.shutdown(cancel_futures=True)  # so that an interruption does not wait for the whole cohort
    choices.require_used({key for scored in done.values() for key in scored.used_matches})
    rows = [row for scored in done.values() for row in scored.rows]
    if json:
        write_json(Path(json), rows)
    if csv:
        write_csv(Path(csv), rows)
    readings = {name: scored.readings for name, scored in done.items()}
    return Evaluation(rows, summarise(rows, "structure"), readings, failures)


def _pairs(prediction: Path, reference: Path) -> dict[str, _Pair]:
    for path in (prediction, reference):
        require(path.exists(), f"There is no {path}.", "Check the path.")
    require(
        is_cohort(prediction) == is_cohort(reference),
        f"One of {prediction} and {reference} is a folder and the other a file.",
        "Give two of a kind.",
    )
    if not is_cohort(reference):
        frames = frames_apart(label_file(reference))
        require(frames, f"{reference} has no labelled frame.", "Check the file.")
        is_whole = frames[0].paths == (reference,) or has_frames(prediction)
        require(is_whole, f"{reference} has several frames, but {prediction} has one.", "Segment them all.")
        if isinstance(reference, MemoryPath) and frames[0].case == NAMELESS:
            return {(found := label_file(prediction)).case: (found, frames[0])}
        return {wanted.case: (frame_for(label_file(prediction), wanted.case), wanted) for wanted in frames}
    references = find_label_files(reference, leave_out=[prediction], as_references=True)
    references = {key: files for key, files in references.items() if files.likeness > Likeness.SCAN}
    taken = [reference, *(path for files in references.values() for path in files.paths)]
    references = {case_key(one.case): one for files in references.values() for one in frames_apart(files)}
    require(references, f"{reference} holds no label files.", "Check the path.")
    predictions = find_label_files(
        prediction, leave_out=taken if prediction.resolve() != reference.resolve() else ()
    )
    require(predictions, f"{prediction} holds no label files.", "Check the path.")
    paired = {key: own for key, files in references.items() if (own := files_for(predictions, files.case))}
    # Of a prediction over phases, only the frames that have a reference can be scored.
    predictions = {
        key: files for key, files in predictions.items() if not has_frames(files.paths[0])
    } | paired
    # A file that is less like labels than the rest of its folder, and has no partner, is a stray.
    names = {
        key: files.case
        for side, other in ((predictions, references), (references, predictions))
        for usual in [max((files.likeness for files in side.values()), default=0)]
        for key, files in side.items()
        if key in other or files.likeness == usual
    }
    require(
        predictions.keys() & references.keys(),
        f"No file in {prediction} is named for a case in {reference}, such as "
        f"{next(iter(references.values())).case}.",
        "Name each prediction after its case.",
    )
    return {names[key]: (predictions.get(key), references.get(key)) for key in sorted(names)}
