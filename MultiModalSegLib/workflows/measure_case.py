"""One case of `measure`, from its labels and scans to its rows and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.reading import StoredScan, read_scans
from MultiModalSegLib.inference.limits import CUT_OFF, cut_off_structures, cut_off_warnings
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.labels.label_maps import LabelMap
from MultiModalSegLib.measures.body import body_of
from MultiModalSegLib.measures.midline import midline_of_field, midline_of_scan
from MultiModalSegLib.measures.rows import MOST_LESIONS, Measure, measure_masks
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.spatial.grids import offset_in, overlap
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.workflows.measure_phases import function_of_labels, scans_in_phase
from MultiModalSegLib.workflows.results import MeasuredCase

_CROP_MARGIN_VOXELS = 6


@dataclass(frozen=True, eq=False)
class Measured:
    """A case's result, with what a report of it needs."""

    result: MeasuredCase
    labels: LabelMap
    scans: Case | None
    own_scan: dict[str, StoredScan]  # the one that the labels lie on, if it was read


def measure_case(
    name: str,
    labels: LabelMap,
    scans: Case | None,
    height_cm: float | None,
    weight_kg: float | None,
    midline: Midline | None = None,
) -> Measured:
    task, segments, declared = labels.task, labels.labelling.segments, declaration_of(labels.task).measures
    require(
        labels.names,
        f"{segments.path} marks nothing, and does not say what was looked for.",
        "Name its convention, if it has one.",
        code="empty",
    )
    own_scan = _own_scan(labels, scans) if scans else {}
    function = function_of_labels(labels)
    if function:
        labels = labels.in_phase(function.phase - 1)
    own_scan, phase_notes = scans_in_phase(own_scan, function, segments.path)
    scan = next((one.volume for one in own_scan.values()), None)
    field = _field(labels, scan)
    remarks = labels.remarks
    body, midline = None, midline or remarks.midline
    scanned = bool(scan or midline)
    if declared.sided and not midline and scan:
        midline = midline_of_scan(scan)
    elif declared.sided and not midline and field:
        midline = midline_of_field(field)
    if declared.indexed:
        body = body_of(scans and scans.source_of(next(iter(own_scan))), height_cm, weight_kg)
    notes = [*labels.notes, *phase_notes, *(_cuts(labels, field) if field else ())]
    notes += _still_holding(remarks.warnings, notes, bool(labels.provenance.edited))
    rows = measure_masks(labels, midline, body.surface_m2 if body else None, cut_off_structures(notes))
    notes += _row_notes(rows, midline, declared.sided, scanned)
    if scan and offset_in(segments.grid, scan.grid.turned_upright()) is None:
        notes.append(
            Note("The labels lie on other voxels than the scan's, and were placed by their headers.")
        )
    if not declared.indexed and (height_cm or weight_kg):
        notes.append(Note("Height and weight were not used, since these measures are not indexed."))
    result = MeasuredCase(
        name,
        segments.path,
        task.name,
        labels.labelling.reading.convention,
        rows,
        midline,
        body,
        tuple(notes),
        labels.labelling.reading.matches,
        labels.provenance,
        function,
    )
    return Measured(result, labels, scans, own_scan)


def _own_scan(labels: LabelMap, scans: Case) -> dict[str, StoredScan]:
    """Read the first scan on whose voxels the labels lie, or else the first of all."""
    task, segments = labels.task, labels.labelling.segments
    first: dict[str, StoredScan] = {}
    for name in [name for name in task.input_names if name in scans.scans] or scans.scans:
        read = read_scans(scans, task, [name])
        first = first or read
        if offset_in(segments.grid, read[name].volume.grid.turned_upright()) is not None:
            return read
    (scan,) = first.values()
    require(
        all(overlap(layer.grid, scan.volume.grid) for layer in segments.layers) or not segments.filled,
        f"The labels in {segments.path} lie outside {scan.source}.",
        "Give the scan that they belong to.",
    )
    return first


def _field(labels: LabelMap, scan: Volume | None) -> Grid | None:
    """What was scanned, if that is known. A label file may have been cropped to its labels."""
    segments = labels.labelling.segments
    if scan and offset_in(segments.grid, upright := scan.grid.turned_upright()) is not None:
        return upright
    if marked_task(segments.header):
        return segments.grid
    spare = np.subtract(segments.grid.shape_zyx, labels.mask(labels.names[0]).grid.shape_zyx)
    return segments.grid if spare[1:].min() > _CROP_MARGIN_VOXELS else None


def _cuts(labels: LabelMap, field: Grid) -> Iterator[Note]:
    in_field = Volume(labels_on(labels.volume.upright(), field), field)
    return cut_off_warnings(
        in_field, labels.task, labels.structures, None, bool(labels.labelling.segments.phases)
    )


def _still_holding(stored: Sequence[Note], found: Sequence[Note], edited: bool) -> list[Note]:
    """The warnings in a result's header that its labels do not give again."""
    known = {(note.code, note.subject) for note in found}
    kept = [note for note in stored if (note.code, note.subject) not in known]
    return [note.prefixed("Before the edits: ") for note in kept if note.code != CUT_OFF] if edited else kept


def _row_notes(
    rows: Sequence[Measure], midline: Midline | None, sided: bool, scanned: bool
) -> Iterator[Note]:
    for row in rows:
        if (row.lesions or 0) > MOST_LESIONS:
            cause = f"{row.title} has {row.lesions} lesions. Only the {MOST_LESIONS} largest have a row."
            yield Note(cause, code="many-lesions", subject=row.structure, level="warning")
    if not sided or not any(row.lesion for row in rows) or (midline and scanned):
        return
    if scanned:
        yield Note("Sides are not given, since the scan shows no clear midline.", code="side")
        return
    cause = (
        "Sides rest on the middle of the label map's field, so they hold only for a head that lay centred "
        "and straight."
        if midline
        else "Sides are not given, since the label map does not show where the midline lies."
    )
    yield Note(cause, "Give the scan to find the midline.", "side", option="scan", example="SCAN")
