"""Sorting the image files of one folder into cases, and each case's files into inputs."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from MultiModalSegLib.data.case import Case, Hints, Order
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets import bids
from MultiModalSegLib.datasets.accounts import file_names, not_used
from MultiModalSegLib.datasets.channels import SKIPPED, stacked_scans, unknown_modality, unknown_order
from MultiModalSegLib.datasets.content import Judge, contrast_pair, judged
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.datasets.names import ParsedName
from MultiModalSegLib.io.formats import stem_of
from MultiModalSegLib.io.results import is_result
from MultiModalSegLib.messages import InputError

Files = dict[Path, ParsedName]

STACKED = "*"  # in place of an input: a 4D file that holds them all
_PROCESSING = re.compile(
    r"(?:^|_)(?:(?:co)?reg(?:istered)?|aligned|warped|resampled|resliced|n[34]|bias|corr(?:ected)?|bet|ss"
    r"|(?:skull)?stripped|norm(?:alized|alised)?|mni\d*|sri\d*|\d+mm|[23]d|t[12][a-z]*|reg2[a-z\d]*)(?=_|$)"
)
_VISIT = re.compile(
    r"\d|(?:^|_)(?:base|follow|fu|visit|pre|post|recur|early|late|old|new|first|second|[ab]$)"
)


def cases_in(home: Path, files: Files, strays: Files, task: Task, order: Order, hints: Hints) -> list[Case]:
    """`strays` are the scans there whose names denote no input."""
    inputs = {parsed.input for parsed in files.values() if parsed.kind == "scan"}
    if STACKED in inputs and len(inputs) > 1:  # beside named sequences, it is perfusion or the like
        files = {path: parsed for path, parsed in files.items() if parsed.input != STACKED}
    groups: dict[str, Files] = defaultdict(dict)
    for path, parsed in files.items():
        groups[unicodedata.normalize("NFC", parsed.case).casefold()][path] = parsed
    scanned, folder_name = [group for group in groups.values() if _inputs(group)], home.resolve().name
    cases = []
    if task.paired:
        scanned, doubtful = _joined(scanned, groups, task)
        everything = [name for group in scanned for name in _inputs(group)]
        if len(scanned) > 1 and len(set(everything)) == len(everything) and not _all_bids(scanned):
            return [_unclear(folder_name, home, files)]
        cases = [_unclear(next(iter(group.values())).start or folder_name, home, group) for group in doubtful]
    if len(scanned) == 1 and not _inputs(groups.get("", {})):
        scanned[0].update(groups.get("", {}))  # a plain seg.nii.gz beside one case's scans
    names = [_name(group) or folder_name for group in scanned]
    for name, group in zip(names, scanned, strict=True):
        own = {
            path: parsed
            for path, parsed in strays.items()
            if _owner(path, parsed, names, folder_name) == name
        }
        case = judged(name, partial(_case, name, home, group, own, task, order, hints), task)
        cases.append(replace(case, unused=(*group, *own)) if case.problem else case)
    return cases


def _inputs(files: Files) -> list[str | None]:
    return [parsed.input for parsed in files.values() if parsed.kind == "scan"]


def _name(files: Files) -> str:
    return next(iter(files.values())).case


def _all_bids(groups: list[Files]) -> bool:
    return all(bids.entities_of(path) for group in groups for path in group)


def _unclear(name: str, home: Path, files: Files) -> Case:
    cause = f"The names in {home} do not show whether its scans are one case or several."
    remedy = "Name one case's files alike but for the input, or give each file as its own input."
    error = InputError(cause, remedy, code="unclear-cases", subject=str(home))
    return Case(name, {}, problem=error.notes, unused=tuple(files))


def _joined(scanned: list[Files], groups: dict[str, Files], task: Task) -> tuple[list[Files], list[Files]]:
    """Join p1_t1ce and p1_flair_reg. Returns the cases, and the groups that may be one case or several."""
    nameless = any(not _name(group) for group in scanned)
    families = defaultdict(list)
    for group in scanned:
        start = next(parsed.start for parsed in group.values() if parsed.kind == "scan")
        rest = _plain(_name(group))
        families[_plain(start) or ("" if nameless and not _VISIT.search(rest) else rest)].append(group)
    cases, doubtful = [], []
    for key, family in families.items():
        endings = [_plain(_name(group)).removeprefix(key) for group in family]
        whole = {path: parsed for group in family for path, parsed in group.items()}
        one_visit = not any(map(_VISIT.search, endings))
        if len(family) > 1 and one_visit and _complement_each_other(family, task):
            name = min((parsed.start or parsed.case for parsed in whole.values()), key=len)
            whole |= groups.get(unicodedata.normalize("NFC", name).casefold(), {})
            cases.append({path: replace(parsed, case=name) for path, parsed in whole.items()})
        elif len(family) == len(_inputs(whole)) > 1 and len(set(_inputs(whole))) > 1:
            doubtful.append(whole)
        else:
            cases += family
    return cases, doubtful


def _plain(name: str) -> str:
    """The key of a name, less the words that only say how a scan was processed."""
    return _PROCESSING.sub("", case_key(name)).strip("_")


def _complement_each_other(family: list[Files], task: Task) -> bool:
    """No input may occur twice, except that a second plain scan may be the missing enhanced one."""
    counts = Counter(name for group in family for name in set(_inputs(group)))
    pair = contrast_pair(task)
    if pair and counts[pair[0]] == 2 and not counts[pair[1]] and len(counts) > 1:
        counts[pair[0]] = 1
    return max(counts.values()) == 1


def _owner(path: Path, parsed: ParsedName, names: list[str], folder_name: str) -> str | None:
    """The case that an unrecognised scan lies beside, unless it is numbered like another patient."""
    key = case_key(parsed.case if bids.entities_of(path) else stem_of(path.name))
    if named := [name for name in names if f"_{case_key(name)}_" in f"_{key}_"]:
        return max(named, key=len)
    if len(names) > 1:
        return None
    if names[0].isdecimal() and names == [folder_name]:  # any number in a name would look like a patient's
        return folder_name
    numbered_alike = re.sub(r"\d+", r"\\d+", re.escape(case_key(names[0])))
    return None if re.search(rf"(^|_){numbered_alike}(_|$)", key) else names[0]


def _case(
    name: str, home: Path, files: Files, strays: Files, task: Task, order: Order, hints: Hints, judge: Judge
) -> Case:
    left_out = {key for key, wish in hints.series.items() if wish.lower() == SKIPPED}
    candidates = defaultdict(list)
    for path, held in _by_contrast(files, task, judge).items():
        if held is None:
            cause = f"The name of {path} does not say which input it is."
            raise unknown_order(cause, task) if task.paired else unknown_modality(path, task)
        for key in stacked_scans(path, task, order) if held == STACKED else [held]:
            candidates[key].append(path)
    scans = {key: _only(key, paths) for key, paths in candidates.items() if key not in left_out}
    missing = [key for key in task.input_names if key not in scans and key not in left_out]
    if STACKED not in _inputs(files):
        unknown = [path for path, parsed in strays.items() if not parsed.is_other]
        scans |= judge.identified(unknown, scans, missing)
    if not scans:
        raise InputError(f"All the scans of {name} are left out.", "Keep one.", option="series")
    labels = [path for path, parsed in files.items() if parsed.kind == "labels"]
    if len(labels) > 1:  # a result saved beside the reference is not the reference
        labels = [path for path in labels if not is_result(path)] or labels
    if len(labels) > 1:
        labels = [path for path in labels if stem_of(path.name).casefold() != name.casefold()]
    reference = labels[0] if len(labels) == 1 else None
    masks = {p.input: path for path, p in files.items() if p.kind == "mask" and p.input}
    unused = tuple(p for p in files | strays if p not in {*scans.values(), *masks.values(), reference})
    notes = not_used(file_names([path for path in unused if not is_result(path)], home))
    return Case(name, scans, reference, masks, order=order, notes=notes, unused=unused)


def _by_contrast(files: Files, task: Task, judge: Judge) -> dict[Path, str | None]:
    """Each scan's input. The voxels decide between several plain ones, and where BIDS omits `ce`."""
    inputs = {path: parsed.input for path, parsed in files.items() if parsed.kind == "scan"}
    if pair := contrast_pair(task):
        plain = [path for path, name in inputs.items() if name == pair[0]]
        unsaid = [path for path in plain if files[path].contrast is None]
        may_be_enhanced = pair[1] not in inputs.values() and any(map(bids.entities_of, unsaid))
        if unsaid and (len(plain) > 1 or may_be_enhanced):
            inputs |= {
                path: pair[shown] for path, shown in judge.enhanced(dict.fromkeys(plain, False)).items()
            }
    return inputs


def _only(name: str, paths: list[Path]) -> Path:
    if len(paths) > 1 and all(map(bids.entities_of, paths)) and len({stem_of(p.name) for p in paths}) > 1:
        return max(paths, key=bids.preference)
    if len(paths) > 1:
        cause = f"Both {paths[0]} and {paths[1]} are {name}."
        raise InputError(cause, "Keep one of them.", code="two-scans", subject=name)
    return paths[0]
