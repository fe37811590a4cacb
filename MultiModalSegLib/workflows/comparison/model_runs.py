"""Running models on a case, unless an earlier run's result is still what they would give."""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.evaluation.comparison import Entry
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.predictor import predictor_for
from MultiModalSegLib.inference.segmenter import segment_exam
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import common_task
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import file_checksum
from MultiModalSegLib.workflows.comparison.contenders import Contender
from MultiModalSegLib.workflows.comparison.saved import SavedFile
from MultiModalSegLib.workflows.segment_case import save_segmentation

_DETACHED_HEADERS = (".nhdr", ".mhd")  # their voxels lie in other files


class ModelRunner:
    def __init__(self, contenders: Iterable[Contender], task: Task, device: str, reporter: Reporter) -> None:
        running = [contender for contender in contenders if contender.models]
        self.task = task
        self._device = choose_device(device, reporter)
        self._keys = {one.name: [_model_key(model) for model in one.models] for one in running}

    def scans_of(self, case: Case) -> "Scans":
        return Scans(case, self.task)

    def run(self, contender: Contender, scans: "Scans", target: Path, reporter: Reporter) -> Entry:
        """Save the labels at or beside `target`, with a hidden record of all that they depend on."""
        key = _digest(self._keys[contender.name], scans.key, self._device.type, _code_key())
        saved = SavedFile.at_or_beside(target)
        if saved.record.get("key") == key:
            with suppress(InputError, KeyError):
                return _entry(contender, scans.case, saved, saved.record, resumed=True)
        own = common_task(contender.models)
        exam = scans.opened_for(own)
        for model in contender.models:
            predictor_for(model)  # loading is no part of the time that is compared
        started = time.perf_counter()
        result = segment_exam(exam, contender.models, self._device, reporter)
        seconds = time.perf_counter() - started + exam.take_reused_seconds()
        for note in save_segmentation(result, saved.path, contender.models):
            reporter.notice(note)
        volumes = result.volumes(own)
        record = {
            "key": key,
            "seconds": seconds,
            "device": result.device,
            "trained_on": _trained_on(contender.models, scans),
            "notes": [asdict(note) for note in result.notes if note not in scans.case.notes],
            "at_least": [volume.structure for volume in volumes if volume.at_least],
        }
        saved.write_record(record)
        return _entry(contender, scans.case, saved, record, resumed=False)


class Scans:
    """One case's scans, read once for all models and only if one needs them."""

    def __init__(self, case: Case, task: Task) -> None:
        self.case, self._task = case, task

    @cached_property
    def _read(self) -> OpenExam | InputError:
        try:
            return OpenExam(read_exam(self.case, self._task))
        except InputError as error:
            return error

    @property
    def opened(self) -> OpenExam:
        if isinstance(self._read, InputError):
            raise InputError.of(self._read.notes)
        return self._read

    def opened_for(self, task: Task) -> OpenExam:
        """For another task, the scans are given under its own names for them."""
        exam = self.opened.exam
        if task.streams == self._task.streams:
            return self.opened
        names = {name: own for name in exam.scans if (own := _input_of(task, name, len(exam.scans)))}
        require(names, f"The model takes none of {', '.join(exam.scans)}.", "Leave it out.", code="task")
        ordered = sorted(names, key=lambda name: task.input_names.index(names[name]))
        scans = {names[name]: exam.scans[name] for name in ordered}
        grid = exam.grid if ordered[0] == next(iter(exam.scans)) else exam.scans[ordered[0]].grid
        return OpenExam(
            replace(exam, scans=scans, grid=grid, sources={names[n]: exam.sources[n] for n in ordered})
        )

    @cached_property
    def fingerprints(self) -> set[str]:
        return {scan.fingerprint() for scan in self.opened.exam.scans.values()}

    @cached_property
    def key(self) -> str:
        case, scans = self.case, self.case.scans
        files = sorted((name, list(map(file_checksum, case.files_of(name)))) for name in scans)
        frames = sorted((name, [one.frame for one in series.slices]) for name, series in case.series.items())
        detached = any(path.suffix.lower() in _DETACHED_HEADERS for path in scans.values())
        voxels = [scan.fingerprint() for scan in self.opened.exam.scans.values()] if detached else []
        return _digest(files, frames, voxels, case.order, case.problem, case.trusted)


def _input_of(task: Task, name: str, scans: int) -> str | None:
    """The input that is spelt alike. A lone scan also fits a lone input that is called "image" or so."""

    def known_as(text: str) -> str | None:
        return next(filter(None, (recognise_input(text, one) for one in builtin_tasks().values())), None)

    wanted = known_as(name) or name.casefold()
    if same := [own for own in task.input_names if (known_as(own) or own.casefold()) == wanted]:
        return same[0]
    first = task.input_names[0]
    return first if scans == len(task.inputs) == 1 and not (known_as(first) and known_as(name)) else None


def _entry(
    contender: Contender, case: Case, saved: SavedFile, record: dict[str, Any], resumed: bool
) -> Entry:
    """The notes on finding the scans are always this run's, since files may have come, gone or moved."""
    seconds, device, trained_on = (record[key] for key in ("seconds", "device", "trained_on"))
    notes = (*case.notes, *parse(tuple[Note, ...], record["notes"], saved.path), *saved.notes)
    at_least = tuple(record["at_least"])
    return Entry(contender.name, saved.path, seconds, device, resumed, trained_on, notes, at_least)


def _trained_on(models: Iterable[Model], scans: Scans) -> bool | None:
    """None where a model does not say what it was trained on."""
    known = [model.spec.training_fingerprints for model in models]
    if any(fingerprints and scans.fingerprints.intersection(fingerprints) for fingerprints in known):
        return True
    return False if all(known) else None


def _model_key(model: Model) -> str:
    return _digest(model.name, model.spec, [file_checksum(path) for path in model.weights_files])


@cache
def _code_key() -> str:
    """An upgrade can change a result without changing the version, as when installed from a branch."""
    root = Path(__file__).parents[2]
    folders = ("data", "datasets", "inference", "io", "measures", "models", "networks", "spatial", "tasks")
    files = sorted(path for folder in folders for path in (root / folder).rglob("*"))
    return _digest([file_checksum(path) for path in files if path.suffix in (".py", ".toml", ".json")])


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
