"""Segment one case or a cohort, from files to files."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from MultiModalSegLib import __version__
from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.cases import Case, find_cases, guess_task
from MultiModalSegLib.imaging.exam_files import read_exam
from MultiModalSegLib.imaging.label_files import check_output_name, write_labels
from MultiModalSegLib.imaging.measures import StructureVolume, centre_of_finding_lps_mm, structure_volumes
from MultiModalSegLib.imaging.naming import ending_of, parse_name
from MultiModalSegLib.imaging.tasks import Task, builtin_tasks
from MultiModalSegLib.imaging.volume import Volume
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.inference.segmenter import common_task, segment_exam
from MultiModalSegLib.models.catalogue import default_model, find_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.reporting import SILENT, Reporter
from MultiModalSegLib.schema import require
from MultiModalSegLib.storage import refuse_to_replace

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class SegmentedCase:
    case: str
    output: Path | None
    grid_input: str  # the input on whose grid the result lies
    models: tuple[str, ...]
    device: str
    seconds: float
    volumes: tuple[StructureVolume, ...]
    centre_lps_mm: tuple[float, ...] | None
    notes: tuple[str, ...]
    labels: Volume | None  # kept for a single case; a cohort's would fill the memory


@dataclass(frozen=True)
class Failure:
    case: str
    message: str


@dataclass(frozen=True)
class SegmentResult:
    cases: tuple[SegmentedCase, ...]
    failures: tuple[Failure, ...]  # of a cohort, which goes on past a bad case; a single case raises

    @property
    def labels(self) -> np.ndarray:
        """A single case's label map, indexed z, y, x as SimpleITK and Slicer index its input."""
        if len(self.cases) != 1 or self.cases[0].labels is None:
            raise InputError(
                "A cohort's label maps are not kept in memory. Read them from the output folder."
            )
        return self.cases[0].labels.voxels_zyx


def segment(
    inputs: PathLike | Mapping[str, PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike | Sequence[PathLike] = (),
    device: str = "auto",
    modality: str | None = None,
    file_format: str = "nii.gz",
    reporter: Reporter = SILENT,
) -> SegmentResult:
    """Segment the files in `inputs` (by input name, such as "flair" or "ct"), or the cases in a folder.

    `output` is a file for one case; otherwise it is a folder, which gets `<case>.<file_format>` for each.
    Several models form an ensemble. Raises InputError, with the remedy, for anything that the user can mend.
    """
    models = [find_model(name) for name in ([model] if isinstance(model, str | os.PathLike) else model)]
    if isinstance(inputs, Mapping):
        task = common_task(models) if models else _task_taking(inputs)
        cases = [_case_of(inputs, task)]
    else:
        require(not Path(inputs).is_file(), f"{inputs} is a file. Say what it is, as in --flair or --ct.")
        task = common_task(models) if models else guess_task(Path(inputs))
        cases = find_cases(Path(inputs), task, modality)
    models = models or [default_model(task.name)]
    outputs = _output_files(cases, output, file_format)
    where = choose_device(device, reporter)
    if len(cases) == 1:
        return SegmentResult((_segment_case(cases[0], outputs[0], models, where, reporter, keep=True),), ())
    done, failures = [], []
    for index, (case, path) in enumerate(zip(cases, outputs, strict=True)):
        share = reporter.part(index / len(cases), (index + 1) / len(cases), f"{case.name}: ")
        try:
            done.append(_segment_case(case, path, models, where, share, keep=False))
        except InputError as error:
            failures.append(Failure(case.name, str(error)))
    return SegmentResult(tuple(done), tuple(failures))


def _task_taking(inputs: Mapping[str, PathLike]) -> Task:
    for task in builtin_tasks().values():
        if {name.lower() for name in inputs} <= set(task.input_names):
            return task
    raise InputError(f"No bundled model takes {' with '.join(inputs)}. Check the inputs, or give --model.")


def _case_of(inputs: Mapping[str, PathLike], task: Task) -> Case:
    own = {name.lower(): name for name in task.input_names}
    unknown = [name for name in inputs if name.lower() not in own]
    require(inputs, "No scan was given. Give a folder, or files with options such as --flair or --ct.")
    require(not unknown, f"The model has no input {', '.join(unknown)}. It takes {', '.join(own.values())}.")
    scans = {own[name.lower()]: Path(path) for name, path in inputs.items()}
    first = next(scans[name] for name in task.input_names if name in scans)
    return Case(parse_name(first.name, task).case or first.resolve().parent.name, scans)


def _output_files(cases: Sequence[Case], output: PathLike | None, file_format: str) -> Sequence[Path | None]:
    if output is None:
        require(len(cases) == 1, "A cohort needs an output folder.")
        return [None]
    path = Path(output)
    if ending_of(path.name) or (path.suffix[1:].isalpha() and not path.is_dir()):
        require(len(cases) == 1, f"There are {len(cases)} cases, so the output {path} must be a folder.")
        files = [path]
    else:
        require(not path.is_file(), f"The output {path} is a file, not a folder. Choose another name.")
        files = [path / f"{case.name}.{file_format.lstrip('.')}" for case in cases]
    inputs = [file for case in cases for file in case.files]
    for file in files:
        check_output_name(file)
    refuse_to_replace(files, inputs)
    return files


def _segment_case(
    case: Case,
    output: Path | None,
    models: Sequence[Model],
    device: torch.device,
    reporter: Reporter,
    keep: bool,
) -> SegmentedCase:
    started, task = time.perf_counter(), models[0].spec.task
    names = tuple(model.name for model in models)
    reporter.progress("Reading", 0)
    exam = read_exam(case, task)
    result = segment_exam(exam, models, device, reporter.part(0.15, 0.9))
    if output:
        reporter.progress("Saving", 0.9)
        algorithm = f"MultiModalSeg {__version__} ({' + '.join(names)})"
        write_labels(result.labels, output, task, result.structures, algorithm)
    volumes = structure_volumes(result.labels, task, result.structures)
    centre = centre_of_finding_lps_mm(result.labels)
    reporter.progress("Done", 1)
    return SegmentedCase(
        case=case.name,
        output=output,
        grid_input=next(iter(exam.scans)),
        models=names,
        device=result.device,
        seconds=time.perf_counter() - started,
        volumes=volumes,
        centre_lps_mm=centre,
        notes=result.notes,
        labels=result.labels if keep else None,
    )
