"""The names that a data set itself gives to its scans."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from MultiModalSegLib.data.task import Input, Structure, Task
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.layouts import volumes_in
from MultiModalSegLib.datasets.names import parse_name
from MultiModalSegLib.io.dataset_json import DATASET_JSON, description_near
from MultiModalSegLib.io.formats import ending_of, stem_of
from MultiModalSegLib.io.tables import TABLE_ENDINGS, read_table

_ONLY_SCAN = "image"


def task_taking(names: tuple[str, ...]) -> Task:
    """For finding a data set's cases, before its structures are known."""
    return Task(
        "own", "Own", tuple(Input(name, name) for name in names), (Structure(1, "1", "1", (0, 0, 0)),)
    )


def own_input_names(source: Path) -> tuple[str, ...]:
    """From dataset.json, a table's headings, or what follows the case's name in each file's."""
    folder = source if source.is_dir() else source.parent
    if folder != source and source.name != DATASET_JSON and source.suffix.lower() in TABLE_ENDINGS:
        return _columns(source) or (_ONLY_SCAN,)
    if listed := description_near(folder).channels:
        return tuple(f"{n} {i}" if listed.count(n) > 1 else n for i, n in enumerate(listed))
    scans, labels = _scans_and_labels(folder)
    endings = _endings(scans, labels)
    if len(endings) > 1:
        return tuple(f"channel{int(name)}" if name.isdecimal() else name for name in endings)
    if scans and (volumes := volumes_in(scans[0])) > 1:
        return tuple(f"channel{index}" for index in range(volumes))
    return tuple(name for name in endings if not name.isdecimal()) or (_ONLY_SCAN,)


def _kind(name: str) -> str:
    return parse_name(name, task_taking((_ONLY_SCAN,))).kind


def _columns(table: Path) -> tuple[str, ...]:
    rows = read_table(table, bool)
    return tuple(
        heading
        for heading in (rows[0] if rows else ())
        if _kind(heading) == "scan" and any(ending_of(row[heading]) for row in rows)
    )


def _scans_and_labels(folder: Path) -> tuple[list[Path], list[Path]]:
    scans: list[Path] = []
    labels: list[Path] = []
    for path in image_files(folder):
        in_labels = path.parent != folder and re.match("label|mask", path.parent.name, re.IGNORECASE)
        (labels if in_labels or _kind(path.name) != "scan" else scans).append(path)
    return scans, labels


def _endings(scans: list[Path], labels: list[Path]) -> list[str]:
    """Those that most cases have, so that a stray file is no input and a missing scan is noticed."""
    cases = {parse_name(path.name, task_taking((_ONLY_SCAN,))).case.casefold() for path in labels}
    with_labels = {path.parent for path in labels}
    having = defaultdict(set)
    spellings: Counter[str] = Counter()
    for path in scans:
        stem = stem_of(path.name)
        starts = [*(gap.start() for gap in re.finditer(r"[\s_.-]", stem)), len(stem)]
        known = cases | {path.parent.name.casefold()}
        if at := next((at for at in reversed(starts) if stem[:at].casefold() in known), None):
            case, ending = stem[:at], stem[at:].strip(" _.-")
        elif path.parent in with_labels:
            case, ending = "", stem
        else:
            continue
        having[ending.casefold()].add((path.parent if not case else None, case))
        spellings[ending] += 1
    everyone = set().union(*having.values())
    spelt = {ending.casefold(): ending for ending, _ in reversed(spellings.most_common())}
    return [spelt[key] for key in sorted(having) if key and len(having[key]) * 2 > len(everyone)]
