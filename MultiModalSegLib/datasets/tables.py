"""Cases from a CSV or JSON table that lists their files."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.channels import stated_order, unknown_modality
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.layouts import stacked_scans
from MultiModalSegLib.datasets.lists import case_key, is_case_heading
from MultiModalSegLib.datasets.names import parse_name, recognise_input
from MultiModalSegLib.io.tables import read_table
from MultiModalSegLib.messages import InputError, require

_PATIENT = re.compile("patient|subject|participant", re.IGNORECASE)
_FILLERS = {"file", "filename", "path"}


def table_rows(path: Path, task: Task) -> list[dict[str, str]]:
    """Each by its columns' roles: an input's name, or "Case", "Patient", "Image", "Labels" or "Modality"."""
    rows = read_table(path, lambda heading: _role(heading, task) in (*task.input_names, "Image"))
    roles = {heading: role for heading in (rows[0] if rows else ()) if (role := _role(heading, task))}
    for role, count in Counter(roles.values()).items():
        require(count == 1 or role == "Case", f"{path} has {count} columns for {role.lower()}.", "Keep one.")
    columns = {role: heading for heading, role in reversed(roles.items())}
    naming = [heading for heading, role in roles.items() if role == "Case"]
    if patient := next(filter(_PATIENT.match, naming), None):
        columns["Patient"] = patient
        other = next((heading for heading in naming if heading != patient), "")
        if other or len({row[patient] for row in rows}) < len(rows):  # one patient cannot name several cases
            columns["Case"] = other
    return [
        {role: row[heading] for role, heading in columns.items() if heading and row[heading]} for row in rows
    ]


def cases_in_table(path: Path, task: Task, hints: Hints) -> list[Case]:
    rows = [row for row in table_rows(path, task) if row]
    require(
        rows,
        f"{path} lists no scans.",
        f"Name its columns as in: case, {', '.join(task.input_names)}, labels.",
    )
    visits: Counter[str] = Counter()
    for row in rows:
        if "Case" not in row and (patient := row.get("Patient")):
            visits[patient] += 1
            row["Case"] = f"{patient}_{visits[patient]}"
    cases = [_case(row, number, path, task, hints) for number, row in enumerate(rows, 1)]
    for name, count in Counter(case.name.casefold() for case in cases).items():
        require(
            count == 1, f"{path} lists the case {name} {count} times.", "Give each row a name of its own."
        )
    return cases


def _role(heading: str, task: Task) -> str | None:
    words = [word for word in case_key(heading).split("_") if word not in _FILLERS]
    parsed = parse_name("_".join(words), task)
    if own := next((name for name in task.input_names if case_key(name) == case_key(heading)), None):
        return own
    if is_case_heading(heading):
        return "Case"
    if words == ["modality"]:
        return "Modality"
    if parsed.case or not any(map(str.isalpha, heading)):
        return None
    if parsed.kind == "scan":
        return parsed.input or "Image"
    return None if parsed.input else "Labels"


def _case(row: Mapping[str, str], number: int, table: Path, task: Task, hints: Hints) -> Case:
    def file(role: str) -> Path:
        return table.parent / row[role].replace("\\", "/")

    name = row.get("Case", "").replace("/", "_").replace("\\", "_")
    scans = {role: file(role) for role in task.input_names if role in row}
    try:
        if "Image" in row and not scans:
            scans = _unnamed_scans(file("Image"), row.get("Modality"), task, hints)
        require(scans, f"Row {number} of {table} lists no scan.", "Fill it in, or remove the row.")
        case = case_of_scans(scans, task, hints)
    except InputError as error:
        return Case(name or f"row{number}", {}, problem=error.notes)
    labels = file("Labels") if "Labels" in row else None
    return replace(case, name=name or case.name, labels=labels, patient=row.get("Patient", ""))


def _unnamed_scans(path: Path, modality: str | None, task: Task, hints: Hints) -> dict[str, Path]:
    order = stated_order(path.parent, task, hints.order)
    if task.paired and not modality:
        return stacked_scans(path, task, order)
    name = recognise_input(modality or path.name, task) or hints.modality or next(iter(order), None)
    if not name:
        raise unknown_modality(path, task)
    return {name: path}
