"""The job that measures a result as it is now."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from MultiModalSegLib.cli.requests import MeasureRequest
from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.data.provenance import Provenance, algorithm_name
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.formats import RECORD
from MultiModalSegLib.labels.choices import REFERENCE
from MultiModalSegLib.messages import Note

from .runner import Plan
from .runtime.worker import Outcome
from .scene import (
    dicom_source,
    export,
    figures,
    phase_labels,
    registration,
    results,
    segment_voxels,
    sequences,
)
from .scene.figures import Figures
from .scene.meanings import meaning_of
from .scene.registration import Pose
from .scene.result import Result, record_scans

if TYPE_CHECKING:
    from MultiModalSegLib.measures.rows import Measure
    from MultiModalSegLib.workflows.results import SegmentedCase


def state_of(result: Result, fingerprint: str) -> str:
    """All that the measures depend on. It is the same whichever phase is on show."""
    marks = [
        segment_voxels.tag_of(segments.GetSegment(key), RECORD)
        for segments in (node.GetSegmentation() for node in sequences.items(result.node) or [result.node])
        for key in segments.GetSegmentIDs()
    ]
    return json.dumps([fingerprint, marks, _body(result), asdict(meaning_of(result.node, result.task))])


def take_in(
    result: Result, report: "SegmentedCase", poses: Mapping[str, Pose], as_exported: Sequence[float]
) -> None:
    """Keep what came with a new result: its scans, their registration and its first measures.

    Those are taken again if it no longer lies `as_exported`, or if DICOM gives a height and weight.
    """
    node = result.node
    record_scans(node, result.scans)
    registration.record(node, report.moved, poses)
    registration.show_registered(node, result.scans)
    is_in_place = np.allclose(figures.pose_of(node), as_exported, atol=0.01)
    state = state_of(result, result.fingerprint()) if is_in_place else ""
    structures = {key: key for key in node.GetSegmentation().GetSegmentIDs()}
    provenance = Provenance(algorithm_name(report.models), "automatic")
    pose = figures.pose_of(node) if is_in_place else ()
    notes = report.function.notes if report.function else ()
    _store(
        result,
        Figures(
            state,
            report.measures,
            structures,
            provenance,
            notes,
            report.midline,
            pose,
            function=report.function,
        ),
    )
    fill_body_from_dicom(result)


def fill_body_from_dicom(result: Result) -> None:
    is_wanted = declaration_of(result.task).measures.indexed and not any(result.body)
    if is_wanted and (body := dicom_source.body_of(result.scan)):
        result.set_body(body.height_cm, body.weight_kg)


def measure_plan(result: Result, folder: Path) -> Plan:
    """The plan stores the figures on the node. The scan goes along only until it has shown the midline."""
    node, before, pose = result.node, figures.stored(result.node), figures.pose_of(result.node)
    state = state_of(result, result.fingerprint())
    seen = before if before and before.pose and np.allclose(before.pose, pose, atol=0.01) else None
    first_scan = dict(list(scans_by_input(result).items())[:1])
    scans = [] if seen or result.has_phases else export.plan_as_shown(first_scan, folder)
    labels, keys = result.plan_measured_labels(folder), node.GetSegmentation().GetSegmentIDs()
    request = replace(measure_request(result, labels.path, scans), midline=seen.midline if seen else None)

    def load(outcome: Outcome) -> None:
        from MultiModalSegLib.inference.limits import CUT_OFF

        (case,) = outcome.value.cases
        notes = list(case.notes)
        if seen:  # Only the scan could tell these.
            notes = [note for note in notes if note.code not in (CUT_OFF, "side")]
            notes += [note for note in seen.notes if note.code in (CUT_OFF, "side")]
        cut = {note.subject for note in (*notes, *results.notes(node)) if note.code == CUT_OFF}
        rows = tuple(_bounded(row, cut, result.task) for row in case.measures)
        structures = {
            key: one.structure for key, one in zip(keys, case.matches, strict=False) if one.structure
        }
        if result.has_phases:  # Their file has values in place of segments.
            structures = {key: one.name for key, one in phase_labels.meanings(node, result.task).items()}
            notes += phase_labels.unmeasured(node, result.task)
        midline = case.midline if case.midline and case.midline.basis == "scan" else None
        looked = pose if seen or scans else ()
        result.note_task(case.task)
        found = Figures(
            state,
            rows,
            structures,
            case.provenance,
            tuple(notes),
            midline,
            looked,
            case.convention,
            case.function,
        )
        _store(result, found)

    return Plan(request, load, scans, [labels])


def measure_request(result: Result, labels: Path, scans: Sequence[export.Export]) -> MeasureRequest:
    height_cm, weight_kg = _body(result)
    scan = {one.input_name: one.path for one in scans}
    return MeasureRequest(labels, scan, height_cm=height_cm, weight_kg=weight_kg, **meaning_arguments(result))


def meaning_arguments(result: Result) -> dict[str, Any]:
    """What the user has said about the labels, here or in the Compare tab."""
    if result.has_phases:
        return {"task": result.task}
    meaning = meaning_of(result.node, result.task)
    return {
        "task": result.task if result.knows_task else None,
        "convention": meaning.convention or None,
        "match": meaning.matches_as(REFERENCE, result.node),
        "absent": tuple(meaning.absent),
    }


def notes_on(result: Result, measured: Figures | None) -> list[Note]:
    """Those of the run that made it, then what measuring adds to them."""
    own = results.notes(result.node)
    told = {(note.code, note.subject) for note in own if note.code}
    return own + [
        note for note in (measured.notes if measured else ()) if (note.code, note.subject) not in told
    ]


def _store(result: Result, measured: Figures) -> None:
    if result.node.GetScene():
        figures.store(result.node, measured, notes_on(result, measured))


def _body(result: Result) -> tuple[float | None, float | None]:
    return result.body if all(result.body) else (None, None)


def scans_by_input(result: Result) -> Mapping[str, Any]:
    """A source volume of unknown kind counts as the first input."""
    return result.scans or ({result.task.input_names[0]: result.scan} if result.scan else {})


def _bounded(row: "Measure", cut: set[str], task: Task) -> "Measure":
    is_cut = row.lesion is None and row.volume_ml > 0 and not cut.isdisjoint(task.parts(row.structure))
    return replace(row, at_least=True) if is_cut else row
