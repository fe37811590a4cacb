"""The segments of a label map with phases. What its values mean is decided once, for all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.segments import Segment, Segments, segments_of
from MultiModalSegLib.io.formats import marked_task
from MultiModalSegLib.io.phases import read_label_phases
from MultiModalSegLib.messages import require

_MOST_REGIONS = 4  # that programs store as channels, and that overlap as phases do


def segments_over_phases(path: Path, listed: Sequence[Segment], header: Mapping[str, str]) -> Segments:
    """The segments are those of all the phases, and the layer is that of the phase with the most of them."""
    phases = read_label_phases(path)
    each = [segments_of(path, [one], listed, header).filled for one in phases]
    values = {value for filled in each for segment in filled for value in segment.values}
    require(
        marked_task(header) or len(values) != 1 or not _may_be_channels(phases),
        f"{path} holds {len(phases)} masks, which seem to be one for each structure and not phases.",
        "Save them as one label map, or each in a file of its own.",
    )
    unlisted = values - {value for segment in listed for value in segment.values}
    richest = phases[max(range(len(each)), key=lambda index: len(each[index]))]
    found = segments_of(
        path, [richest], [*listed, *(Segment((value,)) for value in sorted(unlisted))], header
    )
    filled = tuple(segment for segment in found.segments if values.intersection(segment.values))
    return replace(found, filled=filled, phases=phases)


def in_phase(segments: Segments, index: int) -> Segments:
    assert segments.phases
    return replace(segments, layers=segments_of(segments.path, [segments.phases[index]]).layers)


def _may_be_channels(phases: LabelPhases) -> bool:
    return len(phases) <= _MOST_REGIONS or not np.any(phases[1].voxels_zyx & phases[2].voxels_zyx)
