"""The report of a follow-up: its facts, and its files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.measures.course import Course
from MultiModalSegLib.reports.case import provenance_facts
from MultiModalSegLib.reports.follow_up import Pictured, course_plots, follow_up_pages
from MultiModalSegLib.reports.writing import plots_picture, write_report
from MultiModalSegLib.workflows.follow_exams import GivenExam

if TYPE_CHECKING:
    from MultiModalSegLib.workflows.follow_visit import Visit

REPORTS, PLOT = ("report.pdf", "report.html"), "plot.png"


def write_reports(
    folder: Path, course: Course, visits: Sequence["Visit"], growth: Mapping[str, Volume], identifiers: bool
) -> None:
    task = visits[0].point.masks.task
    last = course.exams[-1]
    span = "in the order given" if last.day is None else f"over {last.day} days"
    facts = [*_identity([one.given for one in visits], identifiers), ("Exams", f"{last.number}, {span}")]
    made = [dict(provenance_facts(exam.provenance)) for exam in course.exams]
    facts += [(key, "; ".join(dict.fromkeys(own[key] for own in made))) for key in made[0]]
    exams = [Pictured(one.point, one.exam.scans) for one in visits]
    pages = follow_up_pages(course, exams, growth, facts)
    for name in REPORTS:
        write_report(pages, folder / name)
    (folder / PLOT).write_bytes(plots_picture(course_plots(course, task)))


def _identity(exams: Sequence[GivenExam], identifiers: bool) -> Iterator[tuple[str, str]]:
    names, patients = ", ".join(dict.fromkeys(exam.case.name for exam in exams)), []
    if tagged := [exam.series for exam in exams if exam.series]:
        from MultiModalSegLib.io.dicom.patient import patient_of

        patients = list(map(patient_of, tagged))
    if not identifiers:
        is_named = any(patient.is_named_by(names) for patient in patients)
        yield "Case", "Not shown, as it names the patient" if is_named else names
        return
    facts = {
        "Case": [names],
        "Patient": [patient.name for patient in patients],
        "Patient ID": [patient.identifier for patient in patients],
        "Exam dates": [str(exam.date or "") for exam in exams],
    }
    for title, values in facts.items():
        if any(values):
            yield title, ", ".join(dict.fromkeys(filter(None, values)))
