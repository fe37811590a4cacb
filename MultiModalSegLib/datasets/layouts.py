"""Grouping a folder's image files into cases, by their names and those of their folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints, Order
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.bids import parse_bids
from MultiModalSegLib.datasets.channels import stated_order
from MultiModalSegLib.datasets.file_cases import STACKED, Files, cases_in
from MultiModalSegLib.datasets.folders import image_files
from MultiModalSegLib.datasets.names import (
    ParsedName,
    input_in_data_set,
    is_caseless,
    is_for_no_input,
    name_by_place,
    parse_name,
    recognise_input,
)
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.io.images import read_header
from MultiModalSegLib.io.results import is_result
from MultiModalSegLib.messages import InputError

_IMAGES = re.compile(r"(?:images?|imgs?)(.*)", re.IGNORECASE)
_LABELS = re.compile(r"(?:labels?|masks?)(.*)", re.IGNORECASE)
_CHANNEL = re.compile(r"(.+)_(\d{4})")


def cases_in_files(folder: Path, images: Sequence[Path], task: Task, hints: Hints) -> list[Case]:
    by_home: dict[Path, Files] = defaultdict(dict)
    for path in images:
        home, parsed = _placed(path, folder, task)
        if (parsed.kind != "scan" or not is_result(path)) and not is_for_no_input(path.name):
            by_home[home][path] = parsed
    _pass_up_unnamed(by_home)
    label_homes = {home: labels for home in by_home if (labels := _labels_beside(home))}
    found = []
    for home, files in by_home.items():
        if home.absolute() in label_homes.values():
            continue
        order = stated_order(home, task, hints.order)
        implied = hints.modality or _implied_input(home, folder, task, order)
        named = _with_inputs(files, task, order, implied)
        strays = {path: parsed for path, parsed in files.items() if path not in named}
        if home in label_homes:
            for path in image_files(label_homes[home]):
                named[path] = replace(parse_name(path.name, task), kind="labels")
        found += [(home, case) for case in cases_in(home, named, _marked(strays, order), task, order, hints)]
    uses = Counter(case.name.casefold() for _, case in found)
    return [
        replace(case, name=name_by_place(case.name, home.relative_to(folder)))
        if uses[case.name.casefold()] > 1
        else case
        for home, case in found
    ]


def volumes_in(path: Path) -> int:
    with suppress(InputError):  # a damaged file is named when its case is read
        return read_header(path).volumes
    return 0


def _pass_up_unnamed(by_home: dict[Path, Files]) -> None:
    """Beside the folders T1 and T2, a folder FLR holds more scans of the same cases."""
    for home, files in list(by_home.items()):
        by_sequence = any(
            p.input and path.parent != home.parent for path, p in by_home.get(home.parent, {}).items()
        )
        if by_sequence and all(parsed.kind == "scan" and not parsed.input for parsed in files.values()):
            by_home[home.parent] |= by_home.pop(home)


def _marked(strays: Files, order: Order) -> Files:
    """Where an order is stated, a numbered file that it leaves out is known to be no input."""
    numbered = [path for path in strays if order and _CHANNEL.fullmatch(stem_of(path.name))]
    return strays | {path: replace(strays[path], is_other=True) for path in numbered}


def _parsed(name: str, task: Task) -> ParsedName:
    parsed = parse_name(name, task)
    parsed = replace(parsed, input=parsed.input or input_in_data_set(name, task))
    return replace(parsed, case="", start="") if is_caseless(name) else parsed


def _placed(path: Path, root: Path, task: Task) -> tuple[Path, ParsedName]:
    """A subfolder that is named only for a sequence, or for labels, passes its files up to its parent."""
    if in_bids := parse_bids(path, task):
        return path.parent, in_bids
    parsed, folder = _parsed(path.name, task), _parsed(path.parent.name, task)
    says_what = folder.kind == "labels" or (folder.kind == "scan" and folder.input and task.paired)
    if path.parent != root and folder.is_other and not parsed.input:
        parsed = replace(parsed, is_other=True)
    if path.parent == root or folder.case or not says_what or _images_beside(path.parent):
        return path.parent, parsed
    if parsed.kind == "scan" and (folder.kind == "labels" or not parsed.input):
        parsed = replace(folder, case=parsed.case, start=parsed.case)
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
    """Give each scan its input, and drop the strays. A scan that is kept without one stops its case."""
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
                parsed = replace(parsed, input=STACKED)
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
