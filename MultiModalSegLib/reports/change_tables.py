"""A follow-up's figures as tables of text, for the terminal, the panel and the report."""

from collections.abc import Sequence

from MultiModalSegLib.evaluation.metrics import WARNED
from MultiModalSegLib.measures.change import SPECK_ML, Change
from MultiModalSegLib.measures.course import Course
from MultiModalSegLib.reports.measure_tables import Cells, figure


def course_table(course: Course, most_exams: int = 6) -> Cells:
    """Each structure's volume in the first and the latest exams, and its change."""
    exams = [course.exams[0], *course.exams[1:][1 - most_exams :]]
    volumes = [{row.structure: row for row in exam.measures if not row.lesion} for exam in exams]
    spans = {
        f"Since {since}" if len(course.exams) > 2 else "Change": own for since, own in course.spans.items()
    }
    percents = [{one.structure: percent_text(one) for one in own if not one.lesion} for own in spans.values()]
    warned = {note.subject for note in course.all_notes if note.is_warning}
    cells = [("Volume (ml)", *(f"Exam {exam.number}" for exam in exams), *spans)]
    for change in (one for one in course.changes if not one.lesion):
        name, rows = change.structure, [own.get(change.structure) for own in volumes]
        cells.append(
            (
                f"{change.title} {WARNED}" if name in warned else change.title,
                *(figure(row.volume_ml, row.at_least) if row else "" for row in rows),
                *(own.get(name, "") for own in percents),
            )
        )
    return cells


def comparisons(course: Course) -> dict[str, tuple[Change, ...]]:
    return {
        f"Lesions from exam {since} to exam {len(course.exams)}": own for since, own in course.spans.items()
    }


def listed_lesions(changes: Sequence[Change], most_each: int) -> list[Change]:
    """The largest of each structure, and besides every new one that is more than a speck."""
    return [
        one
        for one in changes
        if one.lesion
        and (one.lesion <= most_each or one.status == "new")
        and (one.lesion == 1 or max(one.earlier_ml, one.later_ml) >= SPECK_ML)
    ]


def lesion_table(changes: Sequence[Change], most_each: int) -> tuple[Cells, str]:
    """Return the table, and a sentence on the lesions that it leaves out if there are any."""
    listed = listed_lesions(changes, most_each)
    cells = [
        (
            f"{one.title} {one.lesion}",
            one.side or "",
            volumes_text(one),
            percent_text(one),
            diameters_text(one),
            status_text(one),
        )
        for one in listed
    ]
    headings = ("Lesion", "Side", "Volume (ml)", "Change", "Diameters (mm)", "Status")
    more = sum(bool(one.lesion) for one in changes) - len(listed)
    return [headings, *cells] if cells else [], f"Smaller lesions, not listed: {more}." if more else ""


def threshold_table(course: Course) -> Cells:
    """Those of the last exam. With more than two exams, a column names the earlier ones that crossed each."""
    *between, last = course.exams[1:]
    cells: Cells = []
    for one in last.thresholds:
        before = [
            str(exam.number)
            for exam in between
            if any(t.crossed and t.key == one.key for t in exam.thresholds)
        ]
        row = (one.rule, one.figure, "YES" if one.crossed else "no")
        cells.append((*row, ", ".join(before) or "none") if between else row)
    headings = ("Threshold", f"Exam {last.number}", "Crossed")
    return [(*headings, "Crossed before") if between else headings, *cells] if cells else []


def percent_text(change: Change) -> str:
    percent = change.change_percent
    return "" if percent is None else f"{round(percent):+d}%" if round(percent) else "0%"


def status_text(change: Change) -> str:
    when = "before" if change.later else "now"
    return {
        None: change.status or "",
        "merged": f"{len(change.earlier)} merged",
        "split": f"split in {len(change.later)}",
        "faint": f"faint {when}",
        "speck": "too small to judge",
        "unseen": f"not scanned {when}",
    }[change.remark]


def summary_text(change: Change) -> str:
    """The percentage, or what stands in its place, with any remark."""
    if change.status != "matched" or change.change_percent is None:
        return status_text(change)
    return f"{percent_text(change)}, {status_text(change)}" if change.remark else percent_text(change)


def volumes_text(change: Change) -> str:
    return f"{figure(change.earlier_ml)} to {figure(change.later_ml)}"


def diameters_text(change: Change) -> str:
    return " to ".join(
        f"{rows[0].longest_mm:.0f} x {rows[0].perpendicular_mm:.0f}" if rows else "none"
        for rows in (change.earlier, change.later)
    )
