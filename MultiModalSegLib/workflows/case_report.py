"""The report of a measured case: its facts, and its scans as they lie under the labels."""

from collections.abc import Iterator, Mapping, Sequence

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.reading import read_scans
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.reports.case import case_page, provenance_facts
from MultiModalSegLib.reports.case_pictures import case_pictures, pictured_inputs
from MultiModalSegLib.reports.function_page import page_over_phases
from MultiModalSegLib.reports.page import Page, Pictures
from MultiModalSegLib.spatial.alignment import are_aligned, find_transforms
from MultiModalSegLib.spatial.itk import matrix_of
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.movement import Movement, moved_back, movement_of
from MultiModalSegLib.workflows.measure_case import Measured


def report_page(measured: Measured, said: Sequence[Note], identifiers: bool, registered: bool) -> Page:
    result, labels = measured.result, measured.labels
    scans, remarks = _pictured_scans(measured, registered)
    facts = [*_identity(measured, identifiers), *provenance_facts(labels.provenance)]
    if result.body:
        facts.append(("Body surface", f"{result.body}, by Mosteller"))
    notes = {note.cause: note for note in (*said, *result.notes, *remarks)}.values()
    page = case_page(labels, result.measures, scans, facts, list(notes))
    if result.function is None:
        return page
    warned = {note.subject for note in notes if note.is_warning}
    surface_m2 = result.body.surface_m2 if result.body else None
    return page_over_phases(page, result.function, labels.task, _at_end_systole(measured), warned, surface_m2)


def _at_end_systole(measured: Measured) -> Pictures | None:
    """The same slices as at end-diastole."""
    function, labels = measured.result.function, measured.labels
    if not function or not function.ventricles:
        return None
    index = function.ventricles[0].es_phase - 1
    scans = {name: scan.phases.one(index) for name, scan in measured.own_scan.items() if scan.phases}
    return case_pictures(labels, (), scans, drawn=labels.in_phase(index))


def _identity(measured: Measured, identifiers: bool) -> Iterator[tuple[str, str]]:
    name = measured.result.case
    series = measured.scans.source_of(next(iter(measured.own_scan))) if measured.scans else None
    if not isinstance(series, Series):
        yield "Case", name
        return
    from MultiModalSegLib.io.dicom.patient import patient_of

    patient = patient_of(series)
    if not identifiers:
        yield "Case", "Not shown, as it names the patient" if patient.is_named_by(name) else name
        return
    facts = {
        "Case": name,
        "Patient": patient.name,
        "Patient ID": patient.identifier,
        "Exam date": patient.exam_date,
    }
    yield from ((title, str(value)) for title, value in facts.items() if value)


def _pictured_scans(measured: Measured, registered: bool) -> tuple[dict[str, Volume], list[Note]]:
    """The labels' own scan and the others that show a structure. One that does not register is left out."""
    task, case, notes = measured.labels.task, measured.scans, []
    scans = {name: scan.volume for name, scan in measured.own_scan.items()}
    if case is None:
        return {}, []
    others = [name for name in pictured_inputs(task, case.scans) if name not in scans]
    for name, scan in read_scans(case, task, others).items():
        try:
            movement = None if registered else movement_to_first(scans, name, scan.volume)
        except InputError:
            cause = f"The {name} scan is not shown, since it could not be registered to the labels."
            notes.append(Note(cause, code="unregistered", level="warning"))
            continue
        scans[name] = moved_back(scan.volume, movement) if movement else scan.volume
        if movement:
            notes.append(Note(f"The {name} scan is shown as registered: {movement}."))
    return scans, notes


def movement_to_first(placed: Mapping[str, Volume], name: str, scan: Volume) -> Movement | None:
    first = next(iter(placed))
    pair = {first: placed[first].upright(), name: scan.upright()}
    masked = {key: MaskedScan.of_body(one) for key, one in pair.items()}
    if are_aligned(masked):
        return None
    transform = find_transforms(Exam(pair, pair[first].grid, {key: key for key in pair}), masked)[name]
    return movement_of(matrix_of(transform), masked[first].scan.grid) if transform else None
