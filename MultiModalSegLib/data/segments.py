"""The segments of a label map or a Slicer segmentation, before anything is known of what they mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume, bounding_box


@dataclass(frozen=True)
class Segment:
    values: tuple[int, ...]  # several only for a region in nnU-Net's dataset.json
    name: str = ""
    layer: int = 0
    term: str = ""  # the coded type, as scheme^value, followed by +value of its modifier
    identifier: str = ""

    @property
    def label(self) -> str:
        return self.name or "+".join(map(str, self.values))

    @property
    def is_named(self) -> bool:
        """Names such as Segment_2, which programs make up, say nothing."""
        return not re.fullmatch(r"(segment|label|class)?[\W_\d]*", self.name, re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Segments:
    path: Path
    grid: Grid  # upright, and whole
    layers: tuple[Volume, ...]  # upright, and cut down to their labelled voxels
    segments: tuple[Segment, ...]
    filled: frozenset[Segment]  # those that have voxels
    header: Mapping[str, str] = field(default_factory=dict)
    from_slicer: bool = False  # so its extent may be the segments' own rather than the scan's

    @property
    def values(self) -> set[int]:
        return {value for segment in self.segments for value in segment.values}


def segments_of(
    path: Path,
    layers: Sequence[Volume],
    listed: Sequence[Segment] = (),
    header: Mapping[str, str] | None = None,
    from_slicer: bool = False,
) -> Segments:
    """In a label map, each value that `listed` leaves out is a segment too; Slicer shows no such voxels."""
    small = [_labelled_part(layer).upright() for layer in layers]
    present = [set(np.flatnonzero(np.bincount(layer.voxels_zyx.ravel())).tolist()) - {0} for layer in small]
    segments = list(listed)
    if not from_slicer:
        unlisted = present[0] - {value for segment in listed for value in segment.values}
        segments += [Segment((value,)) for value in sorted(unlisted)]
    filled = frozenset(segment for segment in segments if present[segment.layer] & set(segment.values))
    grid = layers[0].upright().grid
    return Segments(path, grid, tuple(small), tuple(segments), filled, header or {}, from_slicer)


def _labelled_part(layer: Volume) -> Volume:
    box = bounding_box(layer.voxels_zyx) or (slice(0, 1),) * 3
    return Volume(layer.voxels_zyx[box].copy(), layer.grid.cropped(box))
