"""The spreadsheet and the contact sheet that `segment` leaves in a cohort's folder."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from MultiModalSegLib.data.provenance import algorithm_name
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.io.side_files import may_replace, write_receipt
from MultiModalSegLib.io.tables import write_csv
from MultiModalSegLib.measures.sheet import sheet_rows
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.reports.contact_sheet import contact_sheet
from MultiModalSegLib.reports.page import Pictures
from MultiModalSegLib.reports.writing import write_report
from MultiModalSegLib.workflows.results import SegmentResult


def with_sheets(
    result: SegmentResult, pictures: Mapping[str, Pictures], folder: Path, task: Task, reporter: Reporter
) -> SegmentResult:
    """Write both. They get a number where earlier ones have been changed, or hold cases that these do not."""
    names = [one.case for one in result.cases] + [one.case for one in result.failures]
    endings = (f"-{number}" if number > 1 else "" for number in count(1))
    pairs = ((folder / f"measures{end}.csv", folder / f"contact-sheet{end}.html") for end in endings)
    table, page = next(pair for pair in pairs if all(may_replace(path, names) for path in pair))
    rows = sheet_rows({one.case: (one.all_measures, one.notes) for one in result.cases}, result.failures)
    facts = [("Cases", f"{len(result.cases)} segmented, {len(result.failures)} failed")]
    if models := {name for case in result.cases for name in case.models}:
        facts.append(("Model", algorithm_name(models)))
    try:
        write_csv(table, rows)
        write_receipt(table, names)
        result = replace(result, spreadsheet=table)
        write_report([contact_sheet(task, facts, pictures, result.to_look_at)], page)
        write_receipt(page, names)
    except InputError as error:  # the cohort's results are written, and the caller must still get them
        reporter.notice(Note(error.notes[0].cause, error.notes[0].remedy, "sheet", level="warning"))
        return result
    return replace(result, contact_sheet=page)
