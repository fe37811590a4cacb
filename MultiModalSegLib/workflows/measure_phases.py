"""What `measure` does for labels with phases, beyond measuring the one that stands for all."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.datasets.reading import StoredScan
from MultiModalSegLib.labels.label_maps import LabelMap
from MultiModalSegLib.measures.function import Function, function_of, slice_volumes
from MultiModalSegLib.messages import Note, require


def function_of_labels(labels: LabelMap) -> Function | None:
    if labels.phases is None:
        return None
    volumes = [slice_volumes(one, labels.structures) for one in labels.phases]
    return function_of(volumes, labels.phases.grid, labels.task)


def scans_in_phase(
    scans: Mapping[str, StoredScan], function: Function | None, file: Path
) -> tuple[dict[str, StoredScan], list[Note]]:
    """The scans in the phase that is measured, and all that there is to say about the phases."""
    found, notes = dict(scans), list(function.notes) if function else []
    for name, scan in scans.items():
        if function:
            count = len(scan.phases) if scan.phases else 1
            require(
                count == function.phases,
                f"{file} has {function.phases} phases, but {scan.source} has {count}.",
                "Give the scan that the labels belong to, with all its phases.",
                code="phases",
            )
        if scan.phases and function:
            found[name] = replace(scan, volume=scan.phases.one(function.phase - 1))
        elif scan.phases:
            cause = f"The labels have one phase and the scan has {len(scan.phases)}. Its first was taken."
            notes.append(Note(cause, code="phases"))
    return found, notes
