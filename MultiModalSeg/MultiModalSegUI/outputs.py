"""The jobs that write a result, as it is now, into the user's files: its report and its exports."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from MultiModalSegLib.cli.requests import ExportRequest
from MultiModalSegLib.messages import InputError, Note

from .measuring import meaning_arguments, measure_request, scans_by_input
from .runner import Plan
from .runtime.worker import Outcome
from .scene import dicom_source, export, geometry, phase_labels, registration, results, sequences, studies
from .scene.label_export import LabelExport
from .scene.result import Result

DICOM_FORMATS = ("dcm", "rtstruct")


def report_plan(result: Result, target: Path, identifiers: bool, folder: Path) -> Plan:
    """A .csv file gets the measures alone. The plan loads what to tell the user."""
    scans = scans_by_input(result)
    studies.require_one_patient([result.node, *scans.values()])
    is_table = target.suffix.lower() == ".csv"
    first = next(iter(scans), "")
    series = _series_in_world(scans[first], folder) if scans else None
    shown = {
        name: scan
        for name, scan in scans.items()
        if (name == first or not is_table) and not (series and name == first)
    }
    exports, labels = (
        export.plan_as_shown(shown, folder),
        result.plan_measured_labels(folder, whole=not scans),
    )
    if result.has_phases:
        exports = list(map(export.with_phases, exports))
    request = measure_request(result, labels.path, exports)
    request = replace(
        request,
        scan={first: series.path, **request.scan} if series else request.scan,
        csv=target if is_table else None,
        report=None if is_table else target,
        identifiers=identifiers,
        name=_case_name(result, is_checked=series is not None),
        notes=tuple(_notes_for_report(result)),
        registered=registration.shows_all(result.node, result.scans),
    )
    told = [Note(f"Wrote {target}.")]
    if identifiers and not series:
        told.append(Note("It does not name the patient, since the scan's DICOM files are not at hand."))
    return Plan(request, lambda outcome: told, exports, [labels, *filter(None, [series])])


def export_plan(result: Result, kind: str, target: Path, folder: Path) -> Plan:
    """The files lie on the scan as it is stored, whatever linear transform the scene puts both under."""
    studies.require_one_patient(filter(None, (result.node, result.scan)))
    series = _series(result.scan, folder) if kind in DICOM_FORMATS else None
    scan, name, phase = series.path if series else None, result.node.GetName(), None
    if result.has_phases and kind == "nii.gz":
        labels = phase_labels.plan_phases(result.node, result.task, folder / "labels", as_stored=True)
    else:
        labels = result.plan_labels(folder, whole=series is None, frame=result.scan)
        if sequences.items(result.node):
            phase = sequences.phase_on_show(result.node)
            name = f"{name} phase {phase}"
    request = ExportRequest(labels.path, target, kind, scan, phase, name=name, **meaning_arguments(result))

    def load(outcome: Outcome) -> list[Note]:
        files = outcome.value.files
        written = files[0].name if len(files) == 1 else f"{len(files)} files"
        return [Note(f"Wrote {written} in {target}."), *outcome.value.notes]

    return Plan(request, load, labels=[labels, *filter(None, [series])])


def _series(scan: Any, folder: Path) -> LabelExport:
    files, place = dicom_source.checked_files(scan), folder / "series"
    return LabelExport(scan, place, partial(dicom_source.copy_files, files, place))


def _series_in_world(scan: Any, folder: Path) -> LabelExport | None:
    """The DICOM files say who the patient is. They stand in for the scan if it lies where they say."""
    to_world = geometry.local_to_world(scan)
    try:
        return _series(scan, folder) if to_world is not None and np.allclose(to_world, np.eye(4)) else None
    except InputError:
        return None


def _case_name(result: Result, is_checked: bool) -> str:
    """A DICOM folder may be named for the patient, which the library can tell only from its files."""
    if dicom_source.is_dicom(result.scan) and not is_checked:
        return "Not shown"
    name = studies.case_name(result.scan, result.task) if result.scan else ""
    return name or str(result.node.GetName())


def _notes_for_report(result: Result) -> list[Note]:
    """Plain notes that name a node stay out, since a file's name may be the patient's."""
    return [note for note in results.run_notes(result.node) if note.is_warning or "'" not in note.cause]
