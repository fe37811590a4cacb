"""Cases from a CSV or JSON table that lists their files."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.channels import stacked_scans, stated_order, unknown_modality
from MultiModalSegLib.datasets.given_scans import case_of_scans
from MultiModalSegLib.datasets.lists import case_key, is_case_heading
from MultiModalSegLib.datasets.names import parse_name, recognise_input
from MultiModalSegLib.io.archives import through_archives
from MultiModalSegLib.io.formats import ending_of
from MultiModalSegLib.io.tables import read_table
from MultiModalSegLib.messages import InputError, require

_PATIENT = re.compile("patient|subject|participant", re.IGNORECASE)
_FILLERS = {
    "file",
    "files",
    "filename",
    "filepath",
    "path",
    "folder",
    "dir",
    "scan",
    "series",
    "sequence",
    "volume",
}


def table_rows(path: Path, task: Task) -> list[dict[str, str]]:
    """Each by its columns' roles: an input's name, or "Case", "Patient", "Image", "Labels" or "Modality"."""
    rows, columns = _table(path, task)
    return [_by_role(row, columns) for row in rows]


def cell_path(cell: str, table: Path) -> Path:
    return through_archives(table.parent / cell.replace("\\", "/"))


def _by_role(row: Mapping[str, str], columns: Mapping[str, str]) -> dict[str, str]:
    return {role: row[heading] for role, heading in columns.items() if heading and row[heading]}


def _table(path: Path, task: Task) -> tuple[list[dict[str, str]], dict[str, str]]:
    """The rows by heading, and the heading for each role."""
    rows = read_table(path, lambda heading: _role(heading, task) in (*task.input_names, "Image"))
    rows = rows or read_table(path, is_case_heading)
    headings = list(rows[0]) if rows else []
    roles = {heading: role for heading in headings if (role := _role(heading, task))}
    for heading in headings:  # "FLAIR (registered)" is an input if it lists files, and "FLAIR date" is not
        parsed = parse_name(heading, task)
        role = {"scan": parsed.input, "labels": "Labels"}.get(parsed.kind)
        if role and role not in roles.values() and any(_names_a_scan(row[heading], path) for row in rows):
            roles.setdefault(heading, role)
    for role, count in Counter(roles.values()).items():
        require(count == 1 or role == "Case", f"{path} has {count} columns for {role.lower()}.", "Keep one.")
    columns = {role: heading for heading, role in reversed(roles.items())}
    naming = [heading for heading, role in roles.items() if role == "Case"]
    if patient := next(filter(_PATIENT.match, naming), None):
        columns["Patient"] = patient
        other = next((heading for heading in naming if heading != patient), "")
        if other or len({row[patient] for row in rows}) < len(rows):  # one patient cannot name several cases
            columns["Case"] = other
    return rows, columns


def _names_a_scan(cell: str, table: Path) -> bool:
    """An image file, or else a path to what may be DICOM."""
    if ending_of(cell):
        return True
    with suppress(OSError, ValueError):  # a remark may be too long for a path
        return any(map(str.isalpha, cell)) and cell_path(cell, table).exists()
    return False


def cases_in_table(path: Path, task: Task, hints: Hints) -> tuple[list[Case], list[str]]:
    """The cases, and the columns and rows that were not used."""
    lines, columns = _table(path, task)
    filled = dict.fromkeys(heading for line in lines for heading, cell in line.items() if cell)
    others = [heading for heading in filled if heading not in (*columns.values(), *hints.own_columns)]
    unknown = [heading for heading in others if _may_list_an_input(heading, lines, task)]
    numbered = {number: _by_role(line, columns) for number, line in enumerate(lines, 1)}
    unused = [_column_title(heading) for heading in others if heading not in unknown]
    unused += [f"row {number}" for number, row in numbered.items() if not row]
    rows = {number: row for number, row in numbered.items() if row}
    require(
        any(row.keys() & {*task.input_names, "Image"} for row in rows.values()),
        f"{path} lists no scans.",
        f"Name its columns as in: case, {', '.join(task.input_names)}, labels.",
    )
    visits: Counter[str] = Counter()
    for row in rows.values():
        if "Case" not in row and (patient := row.get("Patient")):
            visits[patient] += 1
            row["Case"] = f"{patient}_{visits[patient]}"
    cases = []
    for number, row in rows.items():
        cells = (lines[number - 1][heading] for heading in unknown)
        strays = [cell_path(cell, path) for cell in cells if cell]
        cases.append(_case(row, number, path, strays, task, hints))
    uses = Counter(case.name.casefold() for case in cases)
    for index, (case, row) in enumerate(zip(cases, rows.values(), strict=True)):
        # Files such as a/post.nii and b/post.nii leave it to their folders to name the cases.
        if "Case" not in row and case.scans and uses[case.name.casefold()] > 1:
            cases[index] = replace(case, name=next(iter(case.scans.values())).absolute().parent.name)
    for name, count in Counter(case.name.casefold() for case in cases).items():
        require(
            count == 1, f"{path} lists the case {name} {count} times.", "Give each row a name of its own."
        )
    return cases, unused


def _may_list_an_input(heading: str, lines: list[dict[str, str]], task: Task) -> bool:
    parsed = parse_name(heading, task)
    lists_images = all(ending_of(line[heading]) for line in lines if line[heading])
    return task.paired and lists_images and parsed.kind == "scan" and not (parsed.is_other or parsed.input)


def _column_title(heading: str) -> str:
    return heading if re.fullmatch(r"column \d+", heading) else f'the column "{heading}"'


def _role(heading: str, task: Task) -> str | None:
    words = [word for word in case_key(heading).split("_") if word not in _FILLERS]
    parsed = parse_name("_".join(words), task)
    if own := next((name for name in task.input_names if case_key(name) == case_key(heading)), None):
        return own
    if is_case_heading(heading):
        return "Case"
    if words == ["modality"]:
        return "Modality"
    if parsed.case or ending_of(heading) or not any(map(str.isalpha, heading)):
        return None
    if parsed.kind == "scan":
        return parsed.input or "Image"
    return None if parsed.input else "Labels"


def _case(
    row: Mapping[str, str], number: int, table: Path, strays: list[Path], task: Task, hints: Hints
) -> Case:
    def file(role: str) -> Path:
        return cell_path(row[role], table)

    name = row.get("Case", "").replace("/", "_").replace("\\", "_")
    scans = {role: file(role) for role in task.input_names if role in row}
    try:
        if "Image" in row and not scans:
            scans = _unnamed_scans(file("Image"), row.get("Modality"), task, hints)
        require(scans, f"Row {number} of {table} lists no scan.", "Fill it in, or remove the row.")
        case = case_of_scans(scans, task, hints, strays)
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
