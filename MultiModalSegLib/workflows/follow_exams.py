"""Finding a patient's exams, putting them in order of time, and checking their tags."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, zip_longest
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import declaration_of, declarations
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import PathLike, as_path
from MultiModalSegLib.workflows.inputs import Inputs, task_and_cases

MOST_EXAMS = 30
Date = datetime.date | str | None
_NOT_GIVEN = ("", "-", "none")


@dataclass(frozen=True)
class GivenExam:
    position: int  # from 1
    case: Case
    date: datetime.date | None = field(default=None, repr=False)
    labels: Path | None = None

    @property
    def series(self) -> Series | None:
        return next(iter(self.case.series.values()), None)


def find_exams(
    sources: Sequence[Inputs],
    task: Task | None,
    order: str | Sequence[str],
    series: Mapping[str, str | int] | None,
    reporter: Reporter,
) -> tuple[Task, list[GivenExam]]:
    """A folder may hold several exams only if their dates order them, as in a patient's DICOM folder."""
    require(len(sources) <= MOST_EXAMS, f"A follow-up takes up to {MOST_EXAMS} exams, not {len(sources)}.")
    exams: list[GivenExam] = []
    for source in sources:
        task, cases = task_and_cases(source, task, _named_input(source), order, series, reporter)
        require(
            declaration_of(task).lesion_wise,
            f"A follow-up compares lesions, and the {task.name} task has none.",
            "Check the exams, or measure each by itself.",
            code="no-lesions",
        )
        if problems := [note.prefixed(f"{case.name}: ") for case in cases for note in case.problem]:
            raise InputError.of(problems)
        found = [GivenExam(0, case) for case in cases]
        found = [replace(one, date=one.series.acquisition.date) if one.series else one for one in found]
        dates = {one.date for one in found} - {None}
        require(
            len(found) == 1 or len(dates) == len(found),
            f"{source} holds {len(cases)} cases ({', '.join(case.name for case in cases[:4])}), and no "
            "dates put them in order.",
            "Give each exam's own folder, the earliest first.",
            code="several-cases",
        )
        exams += sorted(found, key=lambda one: one.date or datetime.date.min)
    require(
        task and 2 <= len(exams) <= MOST_EXAMS,
        f"A follow-up takes 2 to {MOST_EXAMS} exams, not {len(exams)}.",
        "Give each exam's folder, the earliest first.",
    )
    assert task
    return task, [replace(exam, position=position) for position, exam in enumerate(exams, 1)]


def with_details(
    exams: Sequence[GivenExam],
    dates: Sequence[Date],
    labels: Sequence[PathLike | None],
    names: Sequence[str],
    force: bool,
) -> list[GivenExam]:
    for option, values in (("dates", dates), ("labels", labels), ("names", names)):
        require(
            not isinstance(values, str | Path) and len(values) in (0, len(exams)),
            f"There are {len(exams)} exams, so the {option} must be a list of {len(exams)}.",
            "Give one for each exam in the same order, or a dash for none.",
            option=option,
        )
    return [
        GivenExam(
            exam.position,
            replace(exam.case, name=name or exam.case.name, trusted=force),
            _date(date) if _is_given(date) else exam.date,
            as_path(file) if file and _is_given(file) else None,
        )
        for exam, date, file, name in zip_longest(exams, dates, labels, names)
    ]


def in_order_of_time(exams: Sequence[GivenExam]) -> tuple[list[GivenExam], list[Note]]:
    """By date if all have one. Otherwise they stay as given, and lose their dates."""
    dated = [exam for exam in exams if exam.date]
    by_date = sorted(dated, key=lambda exam: exam.date or datetime.date.min)
    if len(dated) == len(exams) and len({exam.date for exam in dated}) > 1:
        cause = "The exams were put in order by their dates, which is not the order that they were given in."
        return by_date, [Note(cause, code="order")] if by_date != dated else []
    require(
        by_date == dated,
        "The exams that have a date are not given in order of time, and the others have none.",
        "Give the earliest first, or give every date.",
        code="order",
        option="dates",
    )
    reason = "have the same date" if len(dated) == len(exams) else "do not all have a date"
    note = Note(f"The exams {reason}, so they are taken in the order given.", code="order")
    return [replace(exam, date=None) for exam in exams], [note]


def check_patient(exams: Sequence[GivenExam], force: bool) -> Iterator[Note]:
    """The ID decides, or the name where an ID is blank. Equal tags prove nothing: anonymisers write them."""
    tagged = [(exam, exam.series) for exam in exams if exam.series]
    if len(tagged) < 2:
        return
    from MultiModalSegLib.io.dicom.patient import patient_of

    # The warning goes into the report, and a case's name may be the patient's.
    patients = [
        (f"the exam given as number {exam.position}" if force else exam.case.name, patient_of(series))
        for exam, series in tagged
    ]
    for (name, one), (other_name, other) in combinations(patients, 2):
        by_id = one.identifier.strip() and other.identifier.strip()
        tags = [
            (patient.identifier if by_id else patient.name).strip().casefold() for patient in (one, other)
        ]
        if all(tags) and tags[0] != tags[1]:
            cause = f"There are different patient {'IDs' if by_id else 'names'} in {name} and {other_name}."
            yield different_patients(cause, force)
            return


def different_patients(cause: str, force: bool) -> Note:
    """Refuse the exams, or with `force` give the warning that the result must bear."""
    code = "different-patients"
    if not force:
        remedy = "Give one patient's exams. If you are sure that they are, skip the checks."
        raise InputError(cause, remedy, code=code, option="force")
    return Note(f"{cause} They were compared all the same, as asked.", code=code, level="warning")


def shared_inputs(exams: Sequence[GivenExam], task: Task) -> tuple[list[str], list[Note]]:
    """What the models get. A sequence that one exam lacks would shift their answer, and pass for change."""
    sets = [set(exam.case.scans) for exam in exams if not exam.labels]
    shared = [name for name in task.input_names if all(name in own for own in sets)]
    spare = ", ".join(item.title for item in task.inputs if item.name in set().union(*sets) - set(shared))
    require(
        shared,
        "The exams have no sequence in common, so their segmentations would not be comparable.",
        "Add one, or give labels for the exams.",
        code="no-shared-input",
        option="labels",
    )
    cause = f"Not every exam has {spare}, so all were segmented without."
    return shared, [Note(cause, code="shared-inputs")] if spare else []


def _named_input(source: Inputs) -> str | None:
    """An exam may be one file, if its name says which sequence it is."""
    if not isinstance(source, str | Path) or not ending_of(name := Path(source).name):
        return None
    tasks = (declared.task for declared in declarations().values() if declared.lesion_wise)
    return next(filter(None, (recognise_input(name, task) for task in tasks)), None)


def _is_given(value: object) -> bool:
    return value is not None and not (isinstance(value, str) and value.strip().lower() in _NOT_GIVEN)


def _date(given: object) -> datetime.date:
    if isinstance(given, datetime.date):
        return datetime.date(given.year, given.month, given.day)
    try:
        return datetime.date.fromisoformat(str(given).strip())
    except ValueError as error:
        raise InputError(
            f"{given!r} is not a date.", "Write the year first, as in 2026-03-14.", option="dates"
        ) from error
