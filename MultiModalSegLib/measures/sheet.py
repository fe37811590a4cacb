"""Measures, warnings and failures as the rows of one spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.messages import Failure, Note, unworded

_COLUMNS = ["case", *(field.name for field in fields(Measure) if not field.name.endswith("_ends_lps_mm"))]


def sheet_rows(
    cases: Mapping[str, tuple[Sequence[Measure], Sequence[Note]]], failures: Iterable[Failure]
) -> list[dict[str, Any]]:
    """A warning stands beside each whole structure that it affects, and a failed case has one row."""
    rows = []
    for case, (measures, notes) in cases.items():
        names = {measure.structure for measure in measures}
        for measure in measures:
            warnings = [
                note.text(unworded).removeprefix("Warning: ")
                for note in notes
                if note.is_warning and not measure.lesion and note.subject not in names - {measure.structure}
            ]
            rows.append(measure.as_row(case) | {"warnings": " ".join(warnings)})
    rows += [{"case": failure.case, "failure": failure.text(unworded)} for failure in failures]
    used = [key for key in _COLUMNS if any(key in row for row in rows)]
    return [{key: row.get(key) for key in (*used, "warnings", "failure")} for row in rows]
