"""The segments of a label map or a Slicer segmentation, before anything is known of what they mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.volume import Box, Grid, Volume, bounding_box
from MultiModalSegLib.messages import require


@dataclass(frozen=True)
class Segment:
    values: tuple[int, ...]  # several only for a region in nnU-Net's dataset.json
    name: str = ""
    layer: int = 0
    term: str = ""  # the coded type, as scheme^value, followed by +value of its modifier
    identifier: str = ""
    colour: tuple[int, ...] = field(default=(), compare=False)  # red, green and blue, if the file gives them

    @property
    def label(self) -> str:
        return self.name or "+".join(map(str, self.values))

    @property
    def is_named(self) -> bool:
        """Names such as Segment_2, which programs make up, say nothing."""
        return not re.fullmatch(r"(segment|label|class)?[\W_\d]*", self.name, re.IGNORECASE)

    @property
    def stated_value(self) -> int | None:
        """Our results call a structure without a name "Label 7", whatever value Slicer stores it under."""
        numbered = re.fullmatch(r"Label ([1-9]\d{0,3})", self.name)
        return int(numbered[1]) if numbered else None


@dataclass(frozen=True, eq=False)
class Legend:
    """What a label file says of itself. Its meaning is decided from this alone, without the voxels."""

    file: str
    segments: tuple[Segment, ...]
    filled: tuple[Segment, ...]  # those that have voxels
    header: dict[str, str]
    # It lists segments, as Slicer, DICOM and a folder of masks do. So its values may follow the order of
    # drawing, and it may be cropped to its segments.
    from_slicer: bool
    layered: bool  # its segments lie in several layers, so they may overlap and share values

    @property
    def path(self) -> Path:
        return Path(self.file)

    @property
    def values(self) -> set[int]:
        return {value for segment in self.segments for value in segment.values}

    @property
    def is_as_drawn(self) -> bool:
        """Whether its values only count its segments."""
        return self.from_slicer and self.values == set(range(1, len(self.segments) + 1))

    @property
    def mask_value(self) -> int | None:
        """For a binary mask, the value that it is stored with: 1, or the highest of its number type."""
        return next((value for value in (1, 255, 32767, 65535) if self.values == {value}), None)

    @property
    def undeclared(self) -> list[Segment]:
        """The values of a label map that its dataset.json does not list."""
        described = not self.from_slicer and any(segment.name for segment in self.segments)
        return [segment for segment in self.filled if described and not segment.name]


@dataclass(frozen=True, eq=False)
class Segments(Legend):
    grid: Grid  # upright, and whole
    own_grid: Grid  # in the file's order of axes
    layers: tuple[Volume, ...]  # upright, and cut down to their labelled voxels
    given: Path  # the file as the caller gave it, which may have a title for messages
    phases: LabelPhases | None = None  # as the file stores them; `layers` then hold one of them

    @property
    def path(self) -> Path:
        return self.given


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
    filled = tuple(segment for segment in segments if present[segment.layer] & set(segment.values))
    legend = str(path), tuple(segments), filled, dict(header or {}), from_slicer, len(layers) > 1
    return Segments(*legend, layers[0].upright().grid, layers[0].grid, tuple(small), path)


def segments_of_masks(
    path: Path, grid: Grid, masks: Iterable[tuple[Segment, Volume | None]], header: Mapping[str, str]
) -> Segments:
    """Each mask lies on the grid's voxels, in any order of axes. Those that overlap get other layers."""
    upright, segments = grid.turned_upright(), []
    layers: list[np.ndarray] = []
    for segment, mask in masks:
        box: Box = (slice(0, 0),) * 3
        small = np.zeros((0, 0, 0), bool)
        if mask and mask.voxels_zyx.any():
            part = _labelled_part(mask).upright()
            start = np.rint(np.linalg.solve(upright.zyx_to_lps, part.grid.zyx_to_lps[:, 3])[:3]).astype(int)
            box, small = tuple(map(slice, start, start + part.grid.shape_zyx)), part.voxels_zyx
        free = next((n for n, layer in enumerate(layers) if not layer[box][small].any()), len(layers))
        if free == len(layers):
            layers.append(np.zeros(upright.shape_zyx, np.uint16))
        layers[free][box][small] = segment.values[0]
        segments.append(replace(segment, layer=free))
    require(segments, f"{path} holds no segments.", "Check the file.")
    found = segments_of(
        path, [Volume(layer, upright) for layer in layers], segments, header, from_slicer=True
    )
    return replace(found, own_grid=grid)


def _labelled_part(layer: Volume) -> Volume:
    box = bounding_box(layer.voxels_zyx) or (slice(0, 1),) * 3
    return Volume(layer.voxels_zyx[box].copy(), layer.grid.cropped(box))
