"""Follow one patient's lesions over two or more exams, from files to files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from MultiModalSegLib.data.segments import Segments
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.reading import read_scans
from MultiModalSegLib.labels.choices import REFERENCE, LabelChoices
from MultiModalSegLib.labels.label_maps import LabelMap, label_map_of
from MultiModalSegLib.labels.reading import read_segments
from MultiModalSegLib.measures.course import course_of
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.catalogue import default_model
from MultiModalSegLib.models.suitability import in_fixed_order
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike
from MultiModalSegLib.workflows import follow_exams
from MultiModalSegLib.workflows.follow_exams import Date, GivenExam
from MultiModalSegLib.workflows.follow_files import FollowFolder
from MultiModalSegLib.workflows.follow_results import FollowResult
from MultiModalSegLib.workflows.inputs import Inputs, find_models, task_of


def follow(
    exams: Sequence[Inputs] | PathLike,
    output: PathLike,
    *,
    dates: Sequence[Date] = (),
    labels: Sequence[PathLike | None] = (),
    names: Sequence[str] = (),
    notes: Sequence[Note] = (),
    model: PathLike | Sequence[PathLike] = (),
    device: str = "auto",
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    file_format: str = "nii.gz",
    identifiers: bool = False,
    force: bool = False,
    reporter: Reporter = SILENT,
) -> FollowResult:
    """Register one patient's exams, segment them, match their lesions, and report what changed.

    Args:
        exams: Each as `segment` takes one case: a folder, a file, or files by input name. Exams without
            dates must come in order of time. One DICOM folder may hold several exams.
        output: A folder. It gets change.json, the report, the labels and the maps of growth.
        dates: One for each exam, such as "2026-03-14", or None to go by its DICOM tags.
        labels: One for each exam: a label file that stands in for its segmentation, or None.
        names: One for each exam: what to call it, in place of its files' name.
        notes: Notes and warnings of the caller's, for the report.
        model, device, order, series: As for `segment`.
        convention, match, absent: What the given labels mean, as for the reference of `evaluate`.
        file_format: The ending of the label files and maps.
        identifiers: Put the patient's name and ID and the exams' dates into the report.
        force: Skip the checks that judge the scans' content, and whether they are one patient's.
        reporter: Receives progress and notices.

    Returns:
        A `FollowResult`. Its `rows` are those of change.json, and its `course` has each exam's measures,
        changes, thresholds and notes.

    Raises:
        InputError: For anything that the user can mend, such as the exams of two patients.

    Example:
        >>> follow(["january", "april"], "follow-up", dates=["2026-01-12", "2026-04-20"]).rows[0]
    """
    models = find_models(model)
    sources = list(exams) if isinstance(exams, Sequence) and not isinstance(exams, str) else [exams]
    task, found = follow_exams.find_exams(sources, task_of(models, None), order, series, reporter)
    found = follow_exams.with_details(found, dates, labels, names, force)
    notes = [*notes, *follow_exams.check_patient(found, force)]
    given, ordering = follow_exams.in_order_of_time(found)
    inputs, narrowing = follow_exams.shared_inputs(given, task)
    folder = FollowFolder.checked(Path(output), given, task, file_format)
    label_maps = _label_maps(given, task, LabelChoices.parse(convention, match, absent, ()))
    with collector_paused():
        from MultiModalSegLib.inference.devices import choose_device
        from MultiModalSegLib.workflows.follow_visit import FollowSettings, Visit, visit
    models = in_fixed_order(models) or [default_model(task)]
    settings = FollowSettings(models, inputs, choose_device(device, reporter))
    visits: list[Visit] = []
    for index, exam in enumerate(given):
        share = reporter.part(0, 0.85).part(
            index / len(given), (index + 1) / len(given), f"Exam {index + 1}: "
        )
        try:
            visits.append(visit(exam, label_maps[index], visits, settings, share))
        except InputError as error:
            raise _in_context(error, f"Exam {index + 1} ({exam.case.name}): ", narrowing) from error
    reporter.progress("Comparing", 0.85)
    summaries, points = [one.summary for one in visits], [one.point for one in visits]
    course = course_of(summaries, points, [*notes, *ordering, *narrowing])
    require(course.changes, "The exams' labels have no structure in common.", "Check the labels.")
    reporter.progress("Saving", 0.9)
    result = folder.write(course, visits, identifiers)
    reporter.progress("Done", 1)
    return result


def _label_maps(exams: Sequence[GivenExam], task: Task, choices: LabelChoices) -> list[LabelMap | None]:
    """Read before any network runs, so that a fault in them shows at once."""

    def read(exam: GivenExam, path: Path) -> Segments:
        first = next(name for name in task.input_names if name in exam.case.scans)
        return read_segments(path, scan_grid=read_scans(exam.case, task, [first])[first].volume.grid)

    found = [read(exam, exam.labels) if exam.labels else None for exam in exams]
    choices.require_used({key for one in found if one for key in choices.used_by({REFERENCE: one})})
    return [label_map_of(one, choices, task) if one else None for one in found]


def _in_context(error: InputError, prefix: str, narrowing: Sequence[Note]) -> InputError:
    """An exam may have too few scans only because another exam lacks some."""
    reasons = narrowing if error.notes[0].code in ("too-few-inputs", "input") else ()
    return InputError.of([*(note.prefixed(prefix) for note in error.notes), *reasons])
