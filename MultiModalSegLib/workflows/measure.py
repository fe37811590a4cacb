"""Measure a label map or a folder of them, from files to rows and a report. Nothing here needs torch."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.accounts import ELSEWHERE, file_names, not_used
from MultiModalSegLib.datasets.label_folders import (
    LabelFiles,
    Likeness,
    find_label_files,
    is_cohort,
    label_file,
)
from MultiModalSegLib.datasets.reading import grid_of_source, has_few_values
from MultiModalSegLib.io.dataset_json import description_file
from MultiModalSegLib.io.formats import MAPS, WITHOUT_SCAN
from MultiModalSegLib.io.images import read_labels
from MultiModalSegLib.io.results import mark_of
from MultiModalSegLib.io.tables import check_table_files, write_csv
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.labels.label_maps import label_map_of
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.reports.writing import check_report_name, write_report
from MultiModalSegLib.storage import PathLike, refuse_to_replace, write_json
from MultiModalSegLib.workflows.cohorts import CaseList, list_file, score_cohort, selected
from MultiModalSegLib.workflows.given_images import Given, cases_in, given_labels, given_scans
from MultiModalSegLib.workflows.inputs import Inputs
from MultiModalSegLib.workflows.label_scans import LabelScans
from MultiModalSegLib.workflows.measure_case import measure_case
from MultiModalSegLib.workflows.results import MeasuredCase, MeasureResult


def measure(
    labels: PathLike | Given,
    *,
    scan: Inputs | Given = None,
    series: Mapping[str, str | int] | None = None,
    json: PathLike | None = None,
    csv: PathLike | None = None,
    report: PathLike | None = None,
    identifiers: bool = False,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    task: str | Task | None = None,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    cases: CaseList | None = None,
    midline: Midline | None = None,
    name: str | None = None,
    notes: Sequence[Note] = (),
    registered: bool = False,
    reporter: Reporter = SILENT,
) -> MeasureResult:
    """Measure the structures and lesions of a segmentation, or of each in a folder.

    Args:
        labels: A label map, image or result in any form that `evaluate` takes, or a folder of them.
        scan: What the labels were drawn on: a file or image, a DICOM folder, either by input name, or a
            folder of one case or of the cohort. It gives the midline, and from DICOM the height and weight.
        series: DICOM series by input, as for `segment`, where the labels and the tags do not tell.
        json, csv: Files to write the rows to.
        report: A .pdf or .html file, which gets one page for each case.
        identifiers: Put the patient's name and ID and the exam's date, from DICOM scans, into the report.
        height_cm, weight_kg: For one case, what a heart's measures are indexed by.
        task: A built-in task's name, or a model's own task. By default the labels decide.
        convention, match, absent: What the labels mean, as for the reference of `evaluate`.
        cases: The cases to measure: names, or a file of them. By default all are measured.
        midline: For one case, the one that an earlier call found, so that the scan need not be read again.
        name: What to call a single case, in place of its file's name.
        notes: What `segment` said of a single case, for its report.
        registered: The scans lie where the labels do, so the report need not register them.
        reporter: Receives progress and notes.

    Returns:
        A `MeasureResult`. Its `cases` hold typed measures and notes, and `rows` is what `json` gets.

    Raises:
        InputError: For anything that the user can mend. A cohort goes on past a bad case.

    Example:
        >>> measure("tumour.seg.nrrd", scan="T1c.nii.gz").rows[0]["volume_ml"]
    """
    known_task = builtin_task(task) if task and isinstance(task, str) else task or None
    choices = LabelChoices.parse(convention, match, absent, [])
    cases = cases_in(labels) if cases is None else cases
    labels, scan = given_labels(labels, "labels"), None if scan is None else given_scans(scan)
    files = _label_files(labels, reporter)
    names = selected(files, cases, reporter)
    require(
        len(names) == 1 or (height_cm is None and weight_kg is None),
        f"A height and weight belong to one case, but {labels} holds {len(names)}.",
        "Give the cohort's DICOM scans, which may hold them, or measure each case alone.",
    )
    require(
        len(files) == 1 or not (midline or name or notes),
        f"A midline, a name or notes belong to one case, but {labels} holds {len(files)}.",
    )
    require(
        report or not identifiers,
        "Identifiers go only into a report.",
        "Ask for one.",
        option="report",
        example="F.pdf",
    )
    if report:
        check_report_name(Path(report))
    outputs = [Path(path) for path in (json, csv, report) if path]
    require(len({path.resolve() for path in outputs}) == len(outputs), "Each output needs a file of its own.")
    inputs = [path for found in files.values() for path in found.paths]
    descriptions = filter(None, {description_file(path.parent) for path in inputs})
    refuse_to_replace(outputs, [*inputs, *descriptions, *list_file(cases)])
    check_table_files(json, csv)
    scans = LabelScans(scan, len(files) > 1, series) if scan else None
    started, used_matches, pages = count(), set[str](), {}

    def work(case: str, settled: Collection[Convention]) -> tuple[MeasuredCase, Convention | None]:
        reporter.progress(f"Measuring {case}", min(next(started) / len(names), 1))
        segments = read_segments(files[case].only(), over_phases=True)
        label_map = label_map_of(segments, choices, known_task, settled)
        used_matches.update(choices.used_by({REFERENCE: segments}))
        own = scans.of(case, label_map) if scans else None
        refuse_to_replace(outputs, own.files if own else ())
        if own and WITHOUT_SCAN in segments.header:
            label_map = label_map_of(_on_their_scan(segments, own), choices, known_task, settled)
        measured = measure_case(name or case, label_map, own, height_cm, weight_kg, midline)
        if report:
            from MultiModalSegLib.workflows.case_report import report_page

            pages[case] = report_page(measured, notes, identifiers, registered)
        return measured.result, label_map.labelling.evident_convention

    done, failures = score_cohort(names, work, lambda outcome: outcome[1])
    choices.require_used(used_matches)
    result = MeasureResult(tuple(case for case, _ in done.values()), tuple(failures))
    if report:
        write_report([pages[case] for case in done], Path(report))
    if json:
        write_json(Path(json), result.rows)
    if csv:
        write_csv(Path(csv), result.sheet)
    return result


def _on_their_scan(contours: Segments, scans: Case) -> Segments:
    """Only the labels tell the task, and so which scans there are to fill the contours on."""
    each = (
        read_segments(contours.path, scan_grid=grid_of_source(scans.source_of(name))) for name in scans.scans
    )
    return next((one for one in each if WITHOUT_SCAN not in one.header), contours)


def _label_files(labels: Path, reporter: Reporter) -> dict[str, LabelFiles]:
    require(labels.exists(), f"There is no {labels}.", "Check the path.")
    if not is_cohort(labels):
        found = [label_file(labels)]
    else:
        found = list(find_label_files(labels).values())
        require(found, f"{labels} holds no label files.", "Check the path.")
        usual = max(files.likeness for files in found)
        strays = [files for files in found if files.likeness < usual and not _holds_labels(files)]
        found = [files for files in found if files not in strays]
        for note in not_used(file_names([files.paths[0] for files in strays], labels), ELSEWHERE):
            reporter.notice(note)
    return {files.case: files for files in sorted(found, key=lambda files: files.case)}


def _holds_labels(files: LabelFiles) -> bool:
    """For a file whose name is less like that of labels than the others in its folder."""
    if files.likeness == Likeness.MASK:
        return False
    if mark := mark_of(files.paths[0]):
        return mark not in MAPS
    with suppress(InputError):
        return files.likeness == Likeness.BARE and has_few_values(read_labels(files.paths[0])[0].voxels_zyx)
    return False
