"""Finding the cases in a folder from the names of its files."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from MultiModalSegLib.errors import InputError
from MultiModalSegLib.imaging.naming import ParsedName, ending_of, parse_name, recognise_input, stem_of
from MultiModalSegLib.imaging.tasks import Task, builtin_tasks


@dataclass(frozen=True)
class Case:
    name: str
    scans: dict[str, Path]  # by input name
    labels: Path | None = None
    masks: dict[str, Path] = field(default_factory=dict)  # the part of each scan to keep
    problem: str | None = None  # why the files cannot be used as they are; a cohort goes on past it
    brain_mask: Path | None = None  # the user's own, on the first scan
    trusted: bool = False  # see Exam

    @property
    def files(self) -> list[Path]:
        return [*self.scans.values(), *self.masks.values(), *filter(None, (self.labels, self.brain_mask))]


def image_files(folder: Path) -> list[Path]:
    """Every image below `folder`, passing over hidden files and what archivers leave."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in files if ending_of(name) and not name.startswith(".")]
    return sorted(found)


def guess_task(folder: Path) -> Task:
    """Brain where any file is named as a brain sequence; otherwise heart."""
    brain, heart = builtin_tasks()["brain"], builtin_tasks()["heart"]
    return brain if any(recognise_input(path.name, brain) for path in image_files(folder)) else heart


def find_cases(folder: Path, task: Task, modality: str | None = None) -> list[Case]:
    """The cases below `folder`. `modality` is the input for scans whose names do not give one."""
    if modality and modality not in task.input_names:
        raise InputError(f"The {task.name} task has no input {modality!r}: {', '.join(task.input_names)}.")
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for path in image_files(folder):
        by_folder[path.parent].append(path)
    found = [
        (parent, case)
        for parent, paths in by_folder.items()
        for case in _cases_in(parent, paths, task, modality or _implied_input(parent, folder, task))
    ]
    if not found:
        raise InputError(
            f"{folder} holds no scans for the {task.name} task. Name each file after its case and input, "
            f"as in case1_{task.input_names[-1]}.nii.gz."
        )
    uses = Counter(case.name.casefold() for _, case in found)
    return [
        case if uses[case.name.casefold()] == 1 else _named_by_place(case, parent.relative_to(folder))
        for parent, case in found
    ]


def _implied_input(parent: Path, root: Path, task: Task) -> str | None:
    """Where a case is a single scan, the task or a folder such as heart_mr can say which input it is."""
    if len(task.inputs) == 1:
        return task.input_names[0]
    if task.paired:
        return None
    above = [root.resolve().parent.name, root.resolve().name, *parent.relative_to(root).parts]
    return next((name for part in reversed(above) if (name := recognise_input(part, task))), None)


def _cases_in(parent: Path, paths: list[Path], task: Task, implied: str | None) -> list[Case]:
    groups: dict[str, dict[Path, ParsedName]] = defaultdict(dict)
    for path in paths:
        parsed = parse_name(path.name, task)
        if parsed.kind == "scan" and not parsed.input:
            if task.paired and not implied:
                continue  # another sequence, or a stray file
            parsed = replace(parsed, input=implied)
        groups[parsed.case.casefold()][path] = parsed
    scanned = [group for group in groups.values() if any(p.kind == "scan" for p in group.values())]
    inputs = [parsed.input for group in scanned for parsed in group.values() if parsed.kind == "scan"]
    folder_name = parent.resolve().name
    if task.paired and len(scanned) > 1 and len(set(inputs)) == len(inputs):
        problem = (
            f"The names in {parent} do not show whether its scans are one case or several. "
            "Start the names of one case's files alike, or give each file with its own option."
        )
        return [Case(folder_name, {}, problem=problem)]
    if len(scanned) == 1 and scanned[0] is not groups.get(""):
        scanned[0].update(groups.get("", {}))  # a plain seg.nii.gz beside one case's scans
    return [_case(next(iter(group.values())).case or folder_name, group, task) for group in scanned]


def _case(name: str, files: dict[Path, ParsedName], task: Task) -> Case:
    scans: dict[str, Path] = {}
    problem = None
    for path, parsed in files.items():
        if parsed.kind != "scan":
            continue
        if parsed.input is None:
            problem = (
                f"The name of {path} does not say whether it is {' or '.join(task.input_names)}. "
                "Say which with --modality."
            )
        elif parsed.input in scans:
            problem = f"Both {scans[parsed.input]} and {path} are named as {parsed.input}. Keep one of them."
        else:
            scans[parsed.input] = path
    labels = [path for path, parsed in files.items() if parsed.kind == "labels"]
    if len(labels) > 1:  # a result saved beside the reference is not the reference
        labels = [path for path in labels if stem_of(path.name).casefold() != name.casefold()]
    masks = {p.input: path for path, p in files.items() if p.kind == "mask" and p.input}
    return Case(name, scans, labels[0] if len(labels) == 1 else None, masks, problem)


def _named_by_place(case: Case, place: Path) -> Case:
    parts = place.parts if place.name == case.name else (*place.parts, case.name)
    return replace(case, name="_".join(parts))
