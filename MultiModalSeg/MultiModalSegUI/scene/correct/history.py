"""The clicks on one result, to undo and redo, and the mark that they leave on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.io.formats import RECORD
from MultiModalSegLib.io.provenance import ALGORITHM_NAME, ALGORITHM_TYPE, algorithm_type, record_of, recorded

from ..segment_voxels import tag_of
from .painting import Painting

_MARKS = (RECORD, ALGORITHM_TYPE)


@dataclass(frozen=True, eq=False)
class _Step:
    click: Click
    grid: Grid  # around the voxels that it changed
    changed: np.ndarray  # their flat indices
    before: np.ndarray  # and their values
    after: np.ndarray


class History:
    def __init__(self, painting: Painting) -> None:
        self.painting = painting
        self._done: list[_Step] = []
        self._undone: list[_Step] = []
        self._first_marks: dict[str, dict[str, str]] = {}

    @property
    def clicks(self) -> tuple[Click, ...]:
        return tuple(step.click for step in self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def add(self, click: Click, before: Volume, after: np.ndarray) -> int:
        """Apply a click's change, and return the number of voxels."""
        differs = before.voxels_zyx != after
        box = bounding_box(differs) or (slice(0, 1),) * 3
        mask = differs[box]
        step = _Step(
            click,
            before.grid.cropped(box),
            np.flatnonzero(mask),
            before.voxels_zyx[box][mask],
            after[box][mask],
        )
        self._done.append(step)
        self._undone.clear()
        self._change(step, step.before, step.after)
        return len(step.changed)

    def undo(self) -> None:
        if self._done:
            self._undone.append(step := self._done.pop())
            self._change(step, step.after, step.before)

    def redo(self) -> None:
        if self._undone:
            self._done.append(step := self._undone.pop())
            self._change(step, step.before, step.after)

    def mark(self, to_world: np.ndarray) -> None:
        """Record in the segments' tags, which files and exports take over, that clicks made these labels."""
        values = self.painting.values
        segments = values.node.GetSegmentation()
        tags = {key: _tags(segments.GetSegment(key)) for key in values.meanings if segments.GetSegment(key)}
        self._first_marks = tags | self._first_marks
        marks = self._first_marks
        if self._done:
            header = {
                f"{key} {tag}": f"{tag}:{text}"
                for key, own in marks.items()
                for tag, text in own.items()
                if text
            }
            labels = values.labelled() or Volume(np.zeros((1, 1, 1), np.uint8), Grid.upright((1, 1, 1)))
            in_world = Volume(
                labels.voxels_zyx, Grid(labels.grid.shape_zyx, to_world @ labels.grid.zyx_to_lps)
            )
            record = record_of(in_world, Provenance(recorded(header).algorithm, "corrected"))
            mark = {RECORD: record.removeprefix(f"{RECORD}:"), ALGORITHM_TYPE: algorithm_type("corrected")}
            marks = dict.fromkeys(tags, mark)
        for key in tags:
            for tag in _MARKS:
                segment, text = segments.GetSegment(key), marks[key][tag]
                if text:
                    segment.SetTag(tag, text)
                else:
                    segment.RemoveTag(tag)

    def _change(self, step: _Step, old: np.ndarray, new: np.ndarray) -> None:
        """Voxels that the user has painted since stay as they are."""
        now = self.painting.values.read(step.grid)
        untouched = now.voxels_zyx.flat[step.changed] == old
        changed = np.zeros(step.grid.shape_zyx, bool)
        changed.flat[step.changed[untouched]] = True
        now.voxels_zyx[changed] = new[untouched]
        if untouched.any():
            self.painting.accept(now, changed)
            self.painting.values.write(now, changed)


def _tags(segment: Any) -> dict[str, str]:
    return {tag: tag_of(segment, tag) for tag in (*_MARKS, ALGORITHM_NAME)}
