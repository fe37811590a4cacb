"""Which case a SEG, an RTSTRUCT or a folder of masks among the scans belongs to."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.datasets.label_folders import label_file
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.messages import InputError


def with_other_labels(cases: Sequence[Case], labels: Sequence[Path]) -> list[Case]:
    """A case without a label file takes the only one of `labels` that is its own."""
    owned: dict[str, list[Path]] = {}
    for path in labels:
        if len(owners := _owners(path, cases)) == 1:
            owned.setdefault(owners[0].name, []).append(path)
    return [
        replace(case, labels=own[0])
        if not case.labels and len(own := owned.get(case.name, [])) == 1
        else case
        for case in cases
    ]


def _owners(path: Path, cases: Sequence[Case]) -> list[Case]:
    """By the slices that it refers to, else by its name, else by its place. Our own results are nobody's."""
    if not path.is_dir():
        from MultiModalSegLib.io.dicom.derived import is_untouched_result, referenced_images

        try:
            if is_untouched_result(path):
                return []
            named = referenced_images(path)
        except InputError:  # a damaged file is named when its case's labels are read
            named = set()
        if drawn_on := [case for case in cases if not named.isdisjoint(_slice_uids(case))]:
            return drawn_on
    key = case_key(label_file(path).case)
    return [case for case in cases if case_key(case.name) == key] or [
        case
        for case in cases
        if {path, path.parent} & {home for scan in case.scans.values() for home in (scan, scan.parent)}
    ]


def _slice_uids(case: Case) -> set[str]:
    return {one.uid for series in case.series.values() for volume in series.volumes for one in volume.slices}
