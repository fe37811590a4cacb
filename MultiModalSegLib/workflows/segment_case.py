"""One case of `segment`, from its exam to its files."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.content import settle_case
from MultiModalSegLib.inference.intake import declared_intake
from MultiModalSegLib.inference.limits import cut_off_structures
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.phases import segment_phases
from MultiModalSegLib.inference.probability_maps import ProbabilityMaps
from MultiModalSegLib.inference.segmenter import Segmentation, segment_exam
from MultiModalSegLib.io.phases import require_holds_phases
from MultiModalSegLib.io.remarks import Remarks
from MultiModalSegLib.io.results import (
    is_seg,
    labels_image,
    seg_source,
    write_labels,
    write_probabilities,
    write_uncertainty,
)
from MultiModalSegLib.measures.body import body_of
from MultiModalSegLib.measures.masks import LabelMasks
from MultiModalSegLib.measures.midline import midline_of_scan
from MultiModalSegLib.measures.rows import Measure, measure_labels
from MultiModalSegLib.measures.volumes import centre_of_finding_lps_mm
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.routing import routed
from MultiModalSegLib.models.suitability import common_task
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.reports.case_pictures import case_pictures
from MultiModalSegLib.reports.contact_sheet import thumbnails
from MultiModalSegLib.reports.page import Pictures
from MultiModalSegLib.spatial.movement import movement_of
from MultiModalSegLib.workflows.registered_scans import check_registered, save_registered
from MultiModalSegLib.workflows.results import Kept, SegmentedCase

_KEPT_PICTURES, _KEPT_PIXELS = 3, 300


@dataclass(frozen=True)
class SegmentSettings:
    models: Sequence[Model]
    device: torch.device
    open: Callable[[Case], OpenExam]
    corners_lps_mm: np.ndarray | None
    mask_file: Path | None
    uncertainty_files: Mapping[str, Path]  # by case
    mirror: bool
    registered_folder: Path | None = None
    pictures: dict[str, Pictures] | None = None  # takes each case's, for a contact sheet
    probability_files: Mapping[str, Path] = field(default_factory=dict)  # by case
    keep: bool = False  # for `SegmentedCase.kept`


def segment_case(
    case: Case, output: Path | None, settings: SegmentSettings, reporter: Reporter
) -> SegmentedCase:
    started, task = time.perf_counter(), common_task(settings.models)
    case = settle_case(case)
    scan = case.grid_source(task)
    segs = [path for path in (output, settings.mask_file) if path and is_seg(path) and not case.problem]
    notes = [note for path in segs for note in _seg_notes(seg_source(path, scan))]
    if settings.registered_folder and not case.problem:
        maps = settings.uncertainty_files.get(case.name), settings.probability_files.get(case.name)
        others = output, settings.mask_file, *maps
        check_registered(settings.registered_folder, case, task, others)
    reporter.progress("Reading", 0)
    opened = settings.open(case)
    models, routing = routed(settings.models, opened.exam)
    if opened.exam.phases:
        _require_room_for_phases(opened.exam, output, settings)

    def segment(one: OpenExam, share: Reporter) -> Segmentation:
        options = settings.corners_lps_mm, bool(settings.uncertainty_files), settings.mirror
        return segment_exam(one, models, settings.device, share, *options)

    by_slice = settings.device.type == "cpu" and all(model.spec.preprocessing.in_plane_mm for model in models)
    result = segment_phases(opened, task, segment, reporter.part(0.15, 0.9), are_small=by_slice)
    declared = declaration_of(task).measures
    midline = midline_of_scan(result.exam.first) if declared.sided else None
    if output:
        reporter.progress("Saving", 0.9)
        notes += save_segmentation(result, output, models, scan, midline)
    if result.uncertainty:
        percent = result.uncertainty_phases or result.uncertainty
        notes += write_uncertainty(percent, settings.uncertainty_files[case.name], scan)
    probabilities = None
    if result.probabilities and (settings.keep or settings.probability_files):
        probabilities = ProbabilityMaps(result.probabilities, result.structures, result.labels.grid)
        if file := settings.probability_files.get(case.name):
            notes += write_probabilities(probabilities, result.labels.grid, file, scan)
    if settings.mask_file:
        kind = mask_task(models)
        notes += write_labels(result.mask(), settings.mask_file, kind, kind.structures, "MultiModalSeg", scan)
    if settings.registered_folder:
        save_registered(settings.registered_folder, case, opened.exam, result.exam.transforms)
    volumes = result.volumes(task)
    body = body_of(scan) if declared.indexed else None
    measures = measure_labels(
        result.labels,
        task,
        result.structures,
        midline=midline,
        body_surface_m2=body.surface_m2 if body else None,
        cut_off=cut_off_structures(result.notes),
    )
    if settings.pictures is not None:
        masks = LabelMasks(result.labels, task, result.structures)
        settings.pictures[case.name] = thumbnails(masks, measures, result.exam.scans)
    kept = _kept(result, models, midline, measures, probabilities) if settings.keep else None
    centre = centre_of_finding_lps_mm(result.labels)
    reporter.progress("Done", 1)
    return SegmentedCase(
        case=case.name,
        output=output,
        inputs=dict(result.exam.sources),
        grid_input=next(iter(result.exam.scans)),
        models=tuple(model.name for model in models),
        device=result.device,
        seconds=time.perf_counter() - started,
        volumes=volumes,
        centre_lps_mm=centre,
        notes=(*routing, *result.notes, *dict.fromkeys(notes)),
        labels=result.labels,
        left_out=result.left_out,
        measures=measures,
        midline=midline,
        body=body,
        phases=result.phases,
        function=result.function,
        kept=kept,
        moved={
            name: movement_of(one, result.exam.first.grid) for name, one in result.exam.transforms.items()
        },
    )


def _kept(
    result: Segmentation,
    models: Sequence[Model],
    midline: Midline | None,
    measures: Sequence[Measure],
    probabilities: ProbabilityMaps | None,
) -> Kept:
    """The pictures are drawn now, so that the scans need not be kept."""
    task, provenance = models[0].spec.task, Provenance(algorithm_name(m.name for m in models), "automatic")
    labels, remarks = result.phases or result.labels, _remarks(result, midline)
    masks = LabelMasks(result.labels, task, result.structures)
    return Kept(
        partial(labels_image, labels, task, result.structures, provenance, remarks),
        probabilities,
        case_pictures(masks, measures, result.exam.scans, _KEPT_PICTURES, _KEPT_PIXELS),
    )


def _require_room_for_phases(exam: Exam, output: Path | None, settings: SegmentSettings) -> None:
    source = next(iter(exam.sources.values()))
    for path in filter(None, (output, *settings.uncertainty_files.values())):
        require_holds_phases(path, source)
    if settings.probability_files:
        cause = f"{source} has several phases, and the probabilities of only one fit in a file."
        raise InputError(cause, "Give one phase, or leave that file out.", code="phases")
    if settings.mask_file:
        cause = f"{source} has several phases, and each has a mask of its own."
        raise InputError(cause, "Leave the mask's file out.", code="phases", option="save_mask")


def mask_task(models: Sequence[Model], option: str = "save_mask") -> Task:
    """The task that names the mask which the models' intake makes."""
    declared = declared_intake([model.spec for model in models])
    if not declared or not declared.mask_model:
        raise InputError(
            f"The model {models[0].name} works on the whole scan, so it takes no mask and has none to save.",
            "Leave the mask's file out.",
            code="no-mask",
            option=option,
        )
    return find_model(declared.mask_model).spec.task


def save_segmentation(
    result: Segmentation,
    path: Path,
    models: Sequence[Model],
    scan: Series | Path | None = None,
    midline: Midline | None = None,
) -> list[Note]:
    algorithm = algorithm_name(model.name for model in models)
    return write_labels(
        result.phases or result.labels,
        path,
        common_task(models),
        result.structures,
        algorithm,
        scan,
        remarks=_remarks(result, midline),
    )


def _remarks(result: Segmentation, midline: Midline | None) -> Remarks:
    found_again = result.function.notes if result.function else ()  # by `measure`, so that they follow edits
    return Remarks(
        tuple(note for note in result.notes if note.is_warning and note not in found_again), midline
    )


def _seg_notes(series: Series) -> list[Note]:
    if all(one.uid for one in series.slices):
        return []
    return [
        Note("The series' UIDs are blank, so viewers can place the DICOM SEG but not link it to the series.")
    ]
