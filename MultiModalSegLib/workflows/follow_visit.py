"""One exam of `follow`: taken in, registered to the exam before, labelled and measured."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.exam import Exam, exam_foreground
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.inference.intake import intake_for
from MultiModalSegLib.inference.limits import cut_off_structures, cut_off_warnings
from MultiModalSegLib.inference.open_exam import OpenExam
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.inference.segmenter import Segmentation, segment_exam
from MultiModalSegLib.inference.steadying import Answer, steady
from MultiModalSegLib.labels.label_maps import LabelMap
from MultiModalSegLib.measures.course import FollowedExam
from MultiModalSegLib.measures.masks import LabelMasks, Masks, MovedMasks
from MultiModalSegLib.measures.midline import midline_of_scan
from MultiModalSegLib.measures.rows import measure_masks
from MultiModalSegLib.measures.timepoint import Timepoint
from MultiModalSegLib.measures.volumes import centre_of_finding_lps_mm
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.models.suitability import require_suitable
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.spatial.grids import offset_in
from MultiModalSegLib.spatial.longitudinal import Scans, align_exams
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.movement import movement_of
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.workflows.follow_exams import GivenExam, different_patients
from MultiModalSegLib.workflows.results import SegmentedCase


@dataclass(frozen=True)
class FollowSettings:
    models: Sequence[Model]
    inputs: Sequence[str]  # those that the models get
    device: torch.device


@dataclass(frozen=True, eq=False)
class Visit:
    given: GivenExam
    summary: FollowedExam
    exam: Exam  # after the intake, cut down to the organ
    coarse: Scans
    point: Timepoint
    result: Segmentation | None  # without its exam; None where labels were given
    answer: Answer | None
    segmented: SegmentedCase | None


def visit(
    given: GivenExam,
    labels: LabelMap | None,
    earlier: Sequence[Visit],
    settings: FollowSettings,
    reporter: Reporter,
) -> Visit:
    """Only `earlier` exams bear on the result, so a new exam changes no figure of those before it."""
    task, specs = settings.models[0].spec.task, [model.spec for model in settings.models]
    declared, started = declaration_of(task), time.perf_counter()
    reporter.progress("Reading", 0)
    exam = read_exam(given.case, task)
    intake = intake_for(specs)
    ready = intake(exam, settings.device, reporter.part(0.1, 0.4))
    if not labels:
        ready = replace(ready, scans={name: ready.scans[name] for name in settings.inputs})
    coarse = {name: MaskedScan.of_foreground(scan) for name, scan in ready.scans.items()}
    reporter.progress("Registering", 0.4)
    to_first, notes = _registered(given, coarse, earlier)
    seen, result, answer = _seen(coarse), None, None
    if labels:
        masks: Masks = _placed(labels, exam, ready)
        cuts = Volume(labels_on(labels.volume.upright(), exam.first.grid), exam.first.grid)
        notes += [*ready.notes, *labels.notes, *cut_off_warnings(cuts, task, labels.structures, None)]
        provenance, slice_mm = labels.provenance, masks.mask(masks.names[0]).grid.spacing_zyx_mm.max()
    else:
        opened = OpenExam(replace(exam, sources={name: exam.sources[name] for name in ready.scans}))
        opened.once(intake, lambda: ready)
        answers = [one.answer for one in earlier if one.answer]
        result, answer = _segmented(opened, coarse, to_first, answers, settings, reporter.part(0.45, 0.95))
        masks, slice_mm = LabelMasks(result.labels, task, result.structures), exam.grid.spacing_zyx_mm.max()
        notes += result.notes
        provenance = Provenance(algorithm_name(model.name for model in settings.models), "automatic")
    midline = midline_of_scan(ready.first) if declared.measures.sided else None
    measures = measure_masks(masks, midline, cut_off=cut_off_structures(notes))
    likely = {name: answer.of_structure(name) for name in declared.lesion_wise} if answer else {}
    box = bounding_box(exam_foreground(ready), 2)
    small = replace(ready, scans={name: _copied(scan.cropped(box)) for name, scan in ready.scans.items()})
    first_date = earlier[0].given.date if earlier else given.date
    summary = FollowedExam(
        number=len(earlier) + 1,
        position=given.position,
        case=given.case.name,
        day=(given.date - first_date).days if given.date and first_date else None,
        inputs={name: exam.sources[name] for name in ready.scans},
        grid_input=next(iter(exam.scans)),
        slice_mm=float(slice_mm),
        provenance=provenance,
        measures=measures,
        movement=movement_of(np.linalg.inv(to_first), (earlier[0].exam if earlier else small).first.grid),
        moved={name: movement_of(matrix, small.first.grid) for name, matrix in ready.transforms.items()},
        notes=tuple(dict.fromkeys(notes)),
    )
    point = Timepoint(masks, measures, to_first, seen, likely)
    if result is None:
        return Visit(given, summary, small, coarse, point, None, None, None)
    segmented = SegmentedCase(
        case=summary.case,
        output=None,
        inputs=summary.inputs,
        grid_input=summary.grid_input,
        models=provenance.models,
        device=result.device,
        seconds=time.perf_counter() - started,
        volumes=result.volumes(task),
        centre_lps_mm=centre_of_finding_lps_mm(result.labels),
        notes=summary.notes,
        labels=None,
        left_out=result.left_out,
        measures=measures,
        midline=midline,
        moved=summary.moved,
    )
    kept = replace(result, exam=small, probabilities=None)  # or each exam would keep a whole brain's
    return Visit(given, summary, small, coarse, point, kept, answer, segmented)


def _registered(given: GivenExam, coarse: Scans, earlier: Sequence[Visit]) -> tuple[np.ndarray, list[Note]]:
    """To the exam before, which is the most alike."""
    if not earlier:
        return np.eye(4), []
    found, notes = align_exams(earlier[-1].coarse, coarse), []
    if not found.is_one_anatomy:
        cause = (
            f"Its anatomy does not match that of exam {len(earlier)}: they seem to show two different "
            "patients, or one is mirrored or badly distorted."
        )
        notes.append(different_patients(cause, given.case.trusted))
    return earlier[-1].point.to_first @ np.linalg.inv(found.to_later), notes


def _segmented(
    opened: OpenExam,
    coarse: Scans,
    to_first: np.ndarray,
    earlier: Sequence[Answer],
    settings: FollowSettings,
    reporter: Reporter,
) -> tuple[Segmentation, Answer]:
    """Each exam is held to the others' own answers, and most to the first, so slow growth adds up."""
    own: list[Answer] = []

    def adjust(probabilities: Probabilities) -> None:
        own.append(Answer.of(coarse, probabilities, to_first))
        steady(probabilities, own[-1], [*earlier[1:][-1:], *earlier[:1]])

    for model in settings.models:
        require_suitable(model, coarse)
    return segment_exam(opened, settings.models, settings.device, reporter, adjust=adjust), own[-1]


def _seen(coarse: Scans) -> Volume:
    first = next(iter(coarse.values()))
    in_all = np.logical_and.reduce([scan.moved_onto(first, None).mask for scan in coarse.values()])
    return Volume(ndimage.maximum_filter(in_all, 3), first.scan.grid)  # outlines differ a little


def _placed(labels: LabelMap, exam: Exam, ready: Exam) -> Masks:
    """Labels on the voxels of a scan that registration has moved go with that scan."""
    segments = labels.labelling.segments
    owners = [name for name, scan in exam.scans.items() if offset_in(segments.grid, scan.grid) is not None]
    if segments.filled and not owners:
        cause = f"{segments.path} lies on the voxels of none of its scans, so it may be another exam's."
        exam.refuse(cause, "Give each exam its own labels, in the same order.", code="foreign-labels")
    into_scan = ready.transforms.get(owners[0]) if owners else None
    return labels if into_scan is None else MovedMasks(labels, np.linalg.inv(into_scan))


def _copied(scan: Volume) -> Volume:
    """A view would keep the whole scan in memory."""
    return Volume(scan.voxels_zyx.copy(), scan.grid)
