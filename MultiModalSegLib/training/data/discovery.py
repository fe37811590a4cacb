"""The task of some data sets: a built-in one if their labels surely show it, or else their own."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.segments import Legend, Segment
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.finding import guess_task
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.layouts import volumes_in
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.dataset_json import DATASET_JSON, description_near
from MultiModalSegLib.io.formats import ending_of, stem_of
from MultiModalSegLib.io.tables import TABLE_ENDINGS, read_table
from MultiModalSegLib.labels.conventions import PLAIN, named_convention
from MultiModalSegLib.labels.own_tasks import task_from_labels, task_of_data_sets
from MultiModalSegLib.labels.task_choice import surely_of_task
from MultiModalSegLib.messages import InputError
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.data.cases import DatasetOptions, cases_of
from MultiModalSegLib.training.data.problems import Problems

_ONLY_SCAN = "image"


def discover_task(sources: Sequence[Path], options: DatasetOptions, reporter: Reporter) -> Task:
    def legends_of(cases: Sequence[Case], problems: Problems) -> list[Legend]:
        labelled = [case for case in cases if case.labels]
        return problems.try_each("Reading the labels of", options.legend_of, labelled, reporter)

    if options.convention and options.convention != PLAIN:
        return builtin_task(named_convention(options.convention).task)
    if not options.convention:
        for source in sources:
            task = guess_task(source)
            with suppress(InputError):  # it is then no data set of that task
                if surely_of_task(legends_of(cases_of(source, task, options.modality), Problems()), task):
                    return task
    first, problems = sources[0], Problems()
    inputs = (options.modality,) if options.modality else _input_names(first)
    legends = legends_of(
        [case for one in sources for case in cases_of(one, _taking(*inputs), None)], problems
    )
    if not legends:
        problems.raise_any()
        remedy = "Name each after its case, as in case1_seg.nii.gz, or put them in labels beside images."
        raise InputError(f"{first} holds no labels for its scans.", remedy, code="labels", subject=str(first))
    title = description_near(first if first.is_dir() else first.parent, look_above=False).name
    return task_of_data_sets(inputs, legends, title)


def _taking(*inputs: str) -> Task:
    """A stand-in for finding a data set's cases, before its structures are known."""
    return task_from_labels(inputs, [Segment((1,))], {}, "own")


def _input_names(source: Path) -> tuple[str, ...]:
    """Take the names from a table's headings, from dataset.json, or from the endings of the files' names."""
    folder = source if source.is_dir() else source.parent
    if folder != source and source.name != DATASET_JSON and source.suffix.lower() in TABLE_ENDINGS:
        return _columns(source) or (_ONLY_SCAN,)
    if listed := description_near(folder).channels:
        return tuple(f"{n} {i}" if listed.count(n) > 1 else n for i, n in enumerate(listed))
    scans, labels = _scans_and_labels(folder)
    endings = _endings(scans, labels)
    if len(endings) > 1:
        return tuple(f"channel{int(name)}" if name.isdecimal() else name for name in endings)
    if scans and (volumes := volumes_in(scans[0])) > 1:
        return tuple(f"channel{index}" for index in range(volumes))
    return tuple(name for name in endings if not name.isdecimal()) or (_ONLY_SCAN,)


def _kind(name: str) -> str:
    return parse_name(name, _taking(_ONLY_SCAN)).kind


def _columns(table: Path) -> tuple[str, ...]:
    rows = read_table(table, bool)
    return tuple(
        heading
        for heading in (rows[0] if rows else ())
        if _kind(heading) == "scan" and any(ending_of(row[heading]) for row in rows)
    )


def _scans_and_labels(folder: Path) -> tuple[list[Path], list[Path]]:
    scans: list[Path] = []
    labels: list[Path] = []
    for path in image_files(folder):
        in_labels = path.parent != folder and re.match("label|mask", path.parent.name, re.IGNORECASE)
        (labels if in_labels or _kind(path.name) != "scan" else scans).append(path)
    return scans, labels


def _endings(scans: list[Path], labels: list[Path]) -> list[str]:
    """Return the endings that most cases have, so that a stray file is no input and a missing one is seen."""
    cases = {parse_name(path.name, _taking(_ONLY_SCAN)).case.casefold() for path in labels}
    with_labels = {path.parent for path in labels}
    having = defaultdict(set)
    spellings: Counter[str] = Counter()
    for path in scans:
        stem = stem_of(path.name)
        starts = [*(gap.start() for gap in re.finditer(r"[\s_.-]", stem)), len(stem)]
        known = cases | {path.parent.name.casefold()}
        if at := next((at for at in reversed(starts) if stem[:at].casefold() in known), None):
            case, ending = stem[:at], stem[at:].strip(" _.-")
        elif path.parent in with_labels:
            case, ending = "", stem
        else:
            continue
        having[ending.casefold()].add((path.parent if not case else None, case))
        spellings[ending] += 1
    everyone = set().union(*having.values())
    spelt = {ending.casefold(): ending for ending, _ in reversed(spellings.most_common())}
    return [spelt[key] for key in sorted(having) if key and len(having[key]) * 2 > len(everyone)]
