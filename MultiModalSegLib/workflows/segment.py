"""Segment one case or a cohort, from files to files."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import torch

from MultiModalSegLib import __version__
from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.cases import Case
from MultiModalSegLib.imaging.dicom.series import Series
from MultiModalSegLib.imaging.exam_files import read_exam
from MultiModalSegLib.imaging.label_files import check_output_name, is_seg, seg_source, write_labels
from MultiModalSegLib.imaging.measures import StructureVolume, centre_of_finding_lps_mm, structure_volumes
from MultiModalSegLib.imaging.naming import ending_of
from MultiModalSegLib.imaging.own_results import refuse_to_replace_foreign
from MultiModalSegLib.imaging.volume import Volume
from MultiModalSegLib.inference.devices import choose_device
from MultiModalSegLib.inference.segmenter import Segmentation, common_task, segment_exam
from MultiModalSegLib.models.catalogue import default_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.reporting import SILENT, Reporter
from MultiModalSegLib.schema import require
from MultiModalSegLib.storage import refuse_to_replace
from MultiModalSegLib.team import join_team
from MultiModalSegLib.workflows.case_inputs import Inputs, find_models, task_and_cases
from MultiModalSegLib.workflows.cohorts import Failure, PathLike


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
class SegmentResult:
    cases: tuple[SegmentedCase, ...]
    failures: tuple[Failure, ...]  # of a cohort, which goes on past a bad case; a single case raises

    @property
    def labels(self) -> np.ndarray:
        """A single case's label map, indexed z, y, x as SimpleITK indexes its input."""
        if len(self.cases) != 1 or self.cases[0].labels is None:
            raise InputError(
                "A cohort's label maps are not kept in memory. Read them from the output folder."
            )
        return self.cases[0].labels.voxels_zyx


@dataclass(frozen=True)
class _Job:
    models: Sequence[Model]
    device: torch.device
    region_lps_mm: np.ndarray | None
    mask_file: Path | None


def segment(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    model: PathLike | Sequence[PathLike] = (),
    device: str = "auto",
    modality: str | None = None,
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    file_format: str = "nii.gz",
    mask: PathLike | None = None,
    save_mask: PathLike | None = None,
    roi_lps_mm: Sequence[float] | None = None,
    force: bool = False,
    reporter: Reporter = SILENT,
) -> SegmentResult:
    """Segment the files in `inputs` (by input name, such as "flair" or "ct"), or the cases in a folder.

    `output` is a file for one case; otherwise it is a folder, which gets `<case>.<file_format>` for each.
    `order` names the volumes of a 4D file, and `series` picks DICOM series by input, as in {"t1ce": 7}.
    Several models form an ensemble. Raises InputError, with the remedy, for anything that the user can mend.

    For one case, `mask` is the user's own brain mask, `save_mask` a file for the mask that was used, and
    `roi_lps_mm` two opposite corners (x, y, z, x, y, z) of a box that limits the work. `force` skips the
    checks that judge the scans' content. Under torchrun, the processes share out a cohort's cases.
    """
    models = find_models(model)
    task, cases = task_and_cases(inputs, common_task(models) if models else None, modality, order, series)
    models = models or [default_model(task.name)]
    require(
        len(cases) == 1 or not (mask or save_mask or roi_lps_mm),
        f"A mask or a region of interest belongs to one case, but {inputs} holds {len(cases)}.",
    )
    cases = [replace(case, trusted=force, brain_mask=Path(mask) if mask else None) for case in cases]
    outputs = _output_files(cases, output, file_format)
    team = join_team()
    where = choose_device(team.device_name(device), reporter)
    job = _Job(models, where, _corners(roi_lps_mm), _mask_file(save_mask, cases, outputs))
    if len(cases) == 1:
        return SegmentResult((team.led(lambda: _segment_case(cases[0], outputs[0], job, reporter)),), ())

    def attempt(index: int) -> SegmentedCase | Failure:
        case, end = cases[index], min(index + team.size, len(cases))
        share = reporter.part(index / len(cases), end / len(cases), f"{case.name}: ")
        try:
            return replace(_segment_case(case, outputs[index], job, share), labels=None)
        except InputError as error:
            return Failure(case.name, str(error))

    outcomes = team.map(attempt, range(len(cases)))
    return SegmentResult(
        tuple(one for one in outcomes if isinstance(one, SegmentedCase)),
        tuple(one for one in outcomes if isinstance(one, Failure)),
    )


def save_segmentation(
    result: Segmentation, path: Path, models: Sequence[Model], scan: Series | Path | None = None
) -> None:
    algorithm = f"MultiModalSeg {__version__} ({' + '.join(model.name for model in models)})"
    write_labels(result.labels, path, models[0].spec.task, result.structures, algorithm, scan)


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
    _check_outputs(files, cases)
    return files


def _check_outputs(files: Sequence[Path], cases: Sequence[Case]) -> None:
    refuse_to_replace(files, [file for case in cases for file in replace(case, labels=None).files])
    for file in files:
        check_output_name(file)
        refuse_to_replace_foreign(file)


def _corners(roi_lps_mm: Sequence[float] | None) -> np.ndarray | None:
    if roi_lps_mm is None:
        return None
    require(len(roi_lps_mm) == 6 and np.isfinite(roi_lps_mm).all(), "A region of interest is six numbers.")
    return np.array(list(product(*zip(roi_lps_mm[:3], roi_lps_mm[3:], strict=True))))


def _mask_file(name: PathLike | None, cases: Sequence[Case], outputs: Sequence[Path | None]) -> Path | None:
    if name is None:
        return None
    path = Path(name)
    require(not outputs[0] or path.resolve() != outputs[0].resolve(), "The mask needs a file of its own.")
    _check_outputs([path], cases)
    return path


def _seg_notes(series: Series) -> list[str]:
    if all(one.uid for one in series.slices):
        return []
    return ["The series' UIDs are blank, so viewers can place the DICOM SEG but not link it to the series."]


def _segment_case(case: Case, output: Path | None, job: _Job, reporter: Reporter) -> SegmentedCase:
    started, models, task = time.perf_counter(), job.models, job.models[0].spec.task
    names = tuple(model.name for model in models)
    scan = case.grid_source(task)
    segs = [path for path in (output, job.mask_file) if path and is_seg(path) and not case.problem]
    notes = {note for path in segs for note in _seg_notes(seg_source(path, scan))}
    reporter.progress("Reading", 0)
    exam = replace(read_exam(case, task), region_lps_mm=job.region_lps_mm)
    result = segment_exam(exam, models, job.device, reporter.part(0.15, 0.9))
    if output:
        reporter.progress("Saving", 0.9)
        save_segmentation(result, output, models, scan)
    if job.mask_file:
        spec = default_model("brain-mask").spec
        write_labels(
            result.brain_mask(), job.mask_file, spec.task, spec.task.structures, "MultiModalSeg", scan
        )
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
        notes=(*result.notes, *notes),
        labels=result.labels,
    )
