"""Grouping a folder's image files into cases, by their names and those of their folders."""

import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints, Order
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.channels import stated_order, unknown_modality, unknown_order
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.names import (
    ParsedName,
    is_caseless,
    name_by_place,
    parse_name,
    recognise_input,
)
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.io.results import is_result
from MultiModalSegLib.messages import InputError

Files = dict[Path, ParsedName]

_STACKED = "*"  # in place of an input: a 4D file that holds them all
_IMAGES = re.compile(r"(?:images?|imgs?)(.*)", re.IGNORECASE)
_LABELS = re.compile(r"(?:labels?|masks?)(.*)", re.IGNORECASE)
_CHANNEL = re.compile(r"(.+)_(\d{4})")


def cases_in_files(folder: Path, task: Task, hints: Hints) -> list[Case]:
    by_home: dict[Path, Files] = defaultdict(dict)
    for path in image_files(folder):
        home, parsed = _placed(path, folder, task)
        if parsed.kind != "scan" or not is_result(path):
            by_home[home][path] = parsed
    label_homes = {home: labels for home in by_home if (labels := _labels_beside(home))}
    found = []
    for home, files in by_home.items():
        if home.absolute() in label_homes.values():
            continue
        order = stated_order(home, task, hints.order)
        implied = hints.modality or _implied_input(home, folder, task, order)
        files = _with_inputs(files, task, order, implied)
        for path in image_files(label_homes[home]) if home in label_homes else ():
            files[path] = replace(parse_name(path.name, task), kind="labels")
        found += [(home, case) for case in _cases_in(home, files, task, order)]
    uses = Counter(case.name.casefold() for _, case in found)
    return [
        replace(case, name=name_by_place(case.name, home.relative_to(folder)))
        if uses[case.name.casefold()] > 1
        else case
        for home, case in found
    ]


def stacked_scans(path: Path, task: Task, order: Order) -> dict[str, Path]:
    """The inputs in a 4D file."""
    return dict.fromkeys(filter(None, order or task.input_names), path)


def volumes_in(path: Path) -> int:
    with suppress(InputError):  # a damaged file is named when its case is read
        return read_header(path).volumes
    return 0


def _parsed(name: str, task: Task) -> ParsedName:
    parsed = parse_name(name, task)
    return replace(parsed, case="") if is_caseless(name) else parsed


def _placed(path: Path, root: Path, task: Task) -> tuple[Path, ParsedName]:
    """A subfolder that is named only for a sequence, or for labels, passes its files up to its parent."""
    parsed, folder = _parsed(path.name, task), _parsed(path.parent.name, task)
    says_what = folder.kind == "labels" or (folder.kind == "scan" and folder.input and task.paired)
    if path.parent == root or folder.case or not says_what or _images_beside(path.parent):
        return path.parent, parsed
    if parsed.kind == "scan" and (folder.kind == "labels" or not parsed.input):
        parsed = replace(folder, case=parsed.case)
    return path.parent.parent, parsed


def _labels_beside(folder: Path) -> Path | None:
    return _twin(folder, _IMAGES, _LABELS)


def _images_beside(folder: Path) -> Path | None:
    return _twin(folder, _LABELS, _IMAGES)


def _twin(folder: Path, own: re.Pattern[str], other: re.Pattern[str]) -> Path | None:
    """As labelsTr is to imagesTr."""
    if name := own.fullmatch(folder.absolute().name):
        for sibling in sorted(folder.absolute().parent.iterdir()):
            if (twin := other.fullmatch(sibling.name)) and twin[1] == name[1] and sibling.is_dir():
                return sibling
    return None


def _implied_input(home: Path, root: Path, task: Task, order: Order) -> str | None:
    """Where a case is a single scan, the task, dataset.json or a folder such as heart_mr can say which."""
    if len(order) == 1 or len(task.inputs) == 1:
        return (order if len(order) == 1 else task.input_names)[0]
    if task.paired:
        return None
    above = [root.resolve().parent.name, root.resolve().name, *home.relative_to(root).parts]
    return next((name for part in reversed(above) if (name := recognise_input(part, task))), None)


def _with_inputs(files: Files, task: Task, order: Order, implied: str | None) -> Files:
    """Gives each scan its input, and drops other sequences and strays. One left without has a problem."""
    channels = _channels(files, max(len(order), len(task.streams[0])))
    named = {}
    for path, parsed in files.items():
        if path in channels:
            case, index = channels[path]
            if len(order) > 1 and index < len(order) and not order[index]:
                continue
            name = order[index] if len(order) > max(index, 1) else implied
            parsed = ParsedName(case, "scan", name or (None if task.paired else parsed.input))
        elif parsed.kind == "scan" and not parsed.input:
            if task.paired and _is_stacked(path, task, order):
                parsed = replace(parsed, input=_STACKED)
            elif task.paired and not implied:
                continue
            else:
                parsed = replace(parsed, input=implied)
        named[path] = parsed
    return named


def _channels(files: Files, most: int) -> dict[Path, tuple[str, int]]:
    """The case and channel of each of nnU-Net's files; none if the numbers more likely count cases."""
    scans = [path for path, parsed in files.items() if parsed.kind == "scan"]
    found = {path: (m[1], int(m[2])) for path in scans if (m := _CHANNEL.fullmatch(stem_of(path.name)))}
    labelled = {parsed.case for parsed in files.values() if parsed.kind == "labels"}
    indices = {index for _, index in found.values()}
    fits = 0 in indices and max(indices) < most and not any(files[path].case in labelled for path in found)
    return found if fits else {}


def _is_stacked(path: Path, task: Task, order: Order) -> bool:
    if len(order) > 1 and _IMAGES.fullmatch(path.absolute().parent.name):
        return True  # even if it is damaged: a data set's case must not go missing unseen
    return 1 < volumes_in(path) == len(order or task.inputs)


def _cases_in(home: Path, files: Files, task: Task, order: Order) -> list[Case]:
    groups: dict[str, Files] = defaultdict(dict)
    for path, parsed in files.items():
        groups[unicodedata.normalize("NFC", parsed.case).casefold()][path] = parsed
    scanned = [group for group in groups.values() if any(p.kind == "scan" for p in group.values())]
    inputs = [parsed.input for group in scanned for parsed in group.values() if parsed.kind == "scan"]
    if _STACKED in inputs and len(set(inputs)) > 1:  # beside named sequences, it is perfusion or the like
        return _cases_in(home, {path: p for path, p in files.items() if p.input != _STACKED}, task, order)
    folder_name = home.resolve().name
    if task.paired and len(scanned) > 1 and len(set(inputs)) == len(inputs):
        cause = f"The names in {home} do not show whether its scans are one case or several."
        remedy = "Start the names of one case's files alike, or give each file as its own input."
        return [Case(folder_name, {}, problem=InputError(cause, remedy, subject=str(home)).notes)]
    if len(scanned) == 1 and scanned[0] is not groups.get(""):
        scanned[0].update(groups.get("", {}))  # a plain seg.nii.gz beside one case's scans
    return [_case(next(iter(group.values())).case or folder_name, group, task, order) for group in scanned]


def _case(name: str, files: Files, task: Task, order: Order) -> Case:
    scans: dict[str, Path] = {}
    error = None
    for path, parsed in files.items():
        if parsed.kind != "scan":
            continue
        if parsed.input is None:
            cause = f"The name of {path} does not say which input it is."
            error = unknown_order(cause, task) if task.paired else unknown_modality(path, task)
            continue
        held = stacked_scans(path, task, order) if parsed.input == _STACKED else {parsed.input: path}
        if twice := next((key for key in held if key in scans), None):
            error = InputError(f"Both {scans[twice]} and {path} are named as {twice}.", "Keep one of them.")
        scans |= held
    labels = [path for path, parsed in files.items() if parsed.kind == "labels"]
    if len(labels) > 1:  # a result saved beside the reference is not the reference
        labels = [path for path in labels if not is_result(path)] or labels
    if len(labels) > 1:
        labels = [path for path in labels if stem_of(path.name).casefold() != name.casefold()]
    masks = {p.input: path for path, p in files.items() if p.kind == "mask" and p.input}
    problem = error.notes if error else ()
    return Case(name, scans, labels[0] if len(labels) == 1 else None, masks, problem, order=order)
