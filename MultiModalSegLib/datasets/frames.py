"""Cine is labelled at some frames alone. For scoring and training, each of those is a case."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.datasets.accounts import not_used
from MultiModalSegLib.datasets.label_folders import LabelFiles
from MultiModalSegLib.datasets.layouts import volumes_in
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.io.formats import is_nifti
from MultiModalSegLib.io.frames import frame_name, frame_named, frame_of
from MultiModalSegLib.io.memory import itk_image_in
from MultiModalSegLib.io.phases import read_phases
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.progress import Reporter


def has_frames(path: Path) -> bool:
    if (image := itk_image_in(path)) is not None:
        return image.GetDimension() == 4 and image.GetSize()[3] > 1
    return is_nifti(path) and volumes_in(path) > 1


def labelled_frames(labels: Path) -> list[int]:
    return [number for number, one in enumerate(read_phases(labels), 1) if one.voxels_zyx.any()]


def with_frames_as_cases(
    cases: Sequence[Case], labels_of: Callable[[Case], Path | None], reporter: Reporter
) -> list[Case]:
    """Split each 4D scan that has 4D labels. One with none is left out, if other cases have labels."""
    found, unlabelled = [], []
    for case in cases:
        scan = next(iter(case.scans.values()), None)
        if not scan or len(case.scans) > 1 or len(case.order) > 1 or not has_frames(scan):
            found.append(case)
            continue
        try:
            frames = _frames(case, scan, labels) if (labels := labels_of(case)) else []
        except InputError as error:
            frames = [replace(case, problem=error.notes, settle=None)]
        found += frames
        unlabelled += [] if frames else [case]
    if not any(map(labels_of, found)):
        return list(cases)
    for note in not_used([f"{case.name}, in which no frame is labelled" for case in unlabelled]):
        reporter.notice(note)
    return found


def _frames(case: Case, scan: Path, labels: Path) -> list[Case]:
    require(
        is_nifti(labels) and volumes_in(labels) == volumes_in(scan),
        f"{scan} has {volumes_in(scan)} frames, but {labels} is not a NIfTI file with as many.",
        "Give labels for all the frames, blank where none were drawn, or the labelled frame alone.",
        code="phases",
        subject=str(labels),
    )
    return [
        replace(
            case,
            name=frame_name(case.name, number),
            scans=dict.fromkeys(case.scans, frame_of(scan, number)),
            labels=frame_of(labels, number),
            settle=None,
        )
        for number in labelled_frames(labels)
    ]


def frames_apart(files: LabelFiles) -> list[LabelFiles]:
    """The labelled frames of a 4D label map. Any other stays whole; a bad one is named when it is read."""
    if len(files.paths) > 1 or not has_frames(files.paths[0]):
        return [files]
    try:
        return [_frame(files, number) for number in labelled_frames(files.paths[0])]
    except InputError:
        return [files]


def files_for(by_case: Mapping[str, LabelFiles], case: str) -> LabelFiles | None:
    """A case's own label files. For a frame that has none, that frame of its patient's 4D labels."""
    own, named = by_case.get(case_key(case)), frame_named(case)
    if own or not named:
        return own
    wholes = (files for key, files in by_case.items() if re.sub(r"_4d$", "", key) == case_key(named[0]))
    return next((frame_for(files, case) for files in wholes if has_frames(files.paths[0])), None)


def frame_for(files: LabelFiles, case: str) -> LabelFiles:
    """The frame that a case is named for, if these labels have frames."""
    named = frame_named(case)
    return _frame(files, named[1]) if named and all(map(has_frames, files.paths)) else files


def _frame(files: LabelFiles, number: int) -> LabelFiles:
    return LabelFiles(
        frame_name(files.case, number), files.likeness, tuple(frame_of(path, number) for path in files.paths)
    )
