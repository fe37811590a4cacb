"""Applying a click or a scribble to labels, on their own grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from MultiModalSegLib.correction import proposal
from MultiModalSegLib.correction.reach import (
    among,
    box_near,
    clicked_voxels,
    distances_mm,
    indices_of,
    outermost_part,
    touched_voxels,
)
from MultiModalSegLib.correction.scans import ClickScans
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Box, Grid, Volume, from_upright
from MultiModalSegLib.models.folder import Model
from MultiModalSegLib.spatial.grids import box_around, index_map
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.spatial.tensors import resample

_BRUSH_MM = 1.5  # around a clicked voxel that the network leaves wrong
_PINNED_MM = 4.0  # around an earlier click, a later one does not undo it
_SCRIBBLE_GAP_MM = 8.0  # between the places of a scribble at which the network is asked


@dataclass(frozen=True, eq=False)
class Corrector:
    model: Model
    scans: ClickScans
    undivided: bool = False  # the labels hold the task's undivided region as one structure

    @property
    def task(self) -> Task:
        return self.model.spec.task

    @property
    def view_mm(self) -> float:
        """The labels further than this from a click neither change nor matter."""
        return (proposal.WINDOW_VOXELS / 2 + 1) * float(self.scans.grid.spacing_zyx_mm.max())

    def apply(
        self, labels: Volume, click: Click, earlier: Sequence[Click] = (), painted: np.ndarray | None = None
    ) -> int:
        """Change the `labels`, which are in the task's values, in place. Return how many voxels changed.

        A click only adds or only removes. Voxels that are `painted` stay, unless they are clicked themselves.
        """
        voxels = clicked_voxels(click, labels.grid)
        box, places = box_near(voxels, labels.grid, self.view_mm), labels.grid.to_lps_mm(voxels)
        part = labels.cropped(box)
        upright = part.upright()
        before, after = upright.voxels_zyx, Volume(upright.voxels_zyx.copy(), upright.grid)
        voxels = np.rint(indices_of(places, after.grid)).astype(int)
        asked: list[np.ndarray] = []
        for voxel, place in zip(voxels, places, strict=True):
            is_far = all(np.linalg.norm(place - other) >= _SCRIBBLE_GAP_MM for other in asked)
            if is_far and (len(voxels) == 1 or self._is_wrong(after.voxels_zyx[*voxel], click)):
                self._follow_network(after, click, place, self._is_contested(click, place, earlier))
                asked.append(place)
        for voxel in voxels[self._is_wrong(after.voxels_zyx[*voxels.T], click)]:
            self._brush(after, click, voxel)
        clicked = after.voxels_zyx[*voxels.T]
        for other in earlier:
            self._keep_earlier(before, after, other, places)
        if painted is not None:
            np.copyto(after.voxels_zyx, before, where=Volume(painted[box], part.grid).upright().voxels_zyx)
        after.voxels_zyx[*voxels.T] = clicked
        changed = int(np.count_nonzero(after.voxels_zyx != before))
        labels.voxels_zyx[box] = from_upright(after.voxels_zyx, part.grid).voxels_zyx
        return changed

    def _is_wrong(self, values: np.ndarray, click: Click) -> np.ndarray:
        return among(values, self.task.values(click.structure)) != click.adds

    def _is_contested(self, click: Click, place_lps_mm: np.ndarray, earlier: Sequence[Click]) -> bool:
        """Whether a click nearby asked for the opposite. Two bold clicks would undo each other in turn."""
        opposite = [one for one in earlier if one.structure == click.structure and one.adds != click.adds]
        places = (place for one in opposite for place in one.places_lps_mm)
        return any(np.linalg.norm(place_lps_mm - place) < self.view_mm for place in places)

    def _follow_network(self, labels: Volume, click: Click, place_lps_mm: np.ndarray, is_wary: bool) -> None:
        members = np.array(
            [False, *(s in self.task.parts(click.structure) for s in self.task.structure_names)]
        )
        found = proposal.propose(
            self.model, self.scans, labels, self._class_of(), members, click.adds, place_lps_mm, is_wary
        )
        if found is None:
            return
        box = _within(box_around([found.grid], labels.grid), labels.grid)
        part = labels.cropped(box)
        if not part.voxels_zyx.size:
            return
        changed = (_on(part.grid, found.change, found.grid) > 0) & self._is_wrong(part.voxels_zyx, click)
        # A click brings in no structure but the one that it asks for.
        usual = self._class(outermost_part(self.task, click.structure)) if click.adds else 0
        choices = np.union1d(found.present[members[found.present] == click.adds], usual)
        choices = choices[np.unique(found.classes[choices][:, found.change > 0].argmax(axis=0))]
        best = np.zeros(np.count_nonzero(changed), int)
        if len(choices) > 1:
            best = np.argmax([_on(part.grid, found.classes[c], found.grid)[changed] for c in choices], axis=0)
        part.voxels_zyx[changed] = self._value_of()[choices][best]

    def _brush(self, labels: Volume, click: Click, voxel: np.ndarray) -> None:
        part = labels.cropped(box_near(voxel[None], labels.grid, _BRUSH_MM))
        near = distances_mm(part.grid, labels.grid.to_lps_mm(voxel)) <= _BRUSH_MM
        wrong = self._is_wrong(part.voxels_zyx, click)
        part.voxels_zyx[near & wrong] = self._plain_value(click, part.voxels_zyx[~wrong])

    def _plain_value(self, click: Click, right_neighbours: np.ndarray) -> int:
        """What is taken from within a region stays in that region, so that no hole opens in it."""
        task, parts = self.task, set(self.task.parts(click.structure))
        if click.adds:
            return int(self._value_of()[self._class(outermost_part(task, click.structure))])
        if right_neighbours.size:
            return int(np.bincount(right_neighbours).argmax())
        wider = sorted(
            (r for r in task.regions if parts < set(r.structures)), key=lambda r: len(r.structures)
        )
        rest = [part for part in wider[0].structures if part not in parts] if wider else []
        return task.values(rest[0])[0] if rest else 0

    def _keep_earlier(self, before: np.ndarray, after: Volume, earlier: Click, places: np.ndarray) -> None:
        """Restore what was right by an earlier click, where that click is nearer than the present one."""
        grid = after.grid
        for voxel in touched_voxels(earlier, grid):
            box, place = box_near(voxel[None], grid, _PINNED_MM), grid.to_lps_mm(voxel)
            part = after.cropped(box)
            undone = self._is_wrong(part.voxels_zyx, earlier) & ~self._is_wrong(before[box], earlier)
            if undone.any():
                away = distances_mm(part.grid, place)
                nearest = places[np.linalg.norm(places - place, axis=1).round(3).argmin()]
                undone &= (away <= _PINNED_MM) & (away < distances_mm(part.grid, nearest))
                part.voxels_zyx[undone] = before[box][undone]

    def _class(self, name: str) -> int:
        return self.task.structure_names.index(name) + 1

    def _value_of(self) -> np.ndarray:
        """By class, the value to write."""
        task, values = self.task, np.array([0, *(structure.value for structure in self.task.structures)])
        if self.undivided and task.undivided:
            values[list(map(self._class, task.parts(task.undivided.region)))] = task.undivided.structure.value
        return values

    def _class_of(self) -> np.ndarray:
        """By value, the class that the network is shown."""
        task = self.task
        table = np.zeros(max(s.value for s in task.written_structures) + 1, np.uint16)
        table[[structure.value for structure in task.structures]] = range(1, len(task.structures) + 1)
        if task.undivided:
            table[task.undivided.structure.value] = self._class(outermost_part(task, task.undivided.region))
        return table


def _within(box: Box, grid: Grid) -> Box:
    return tuple(
        slice(min(max(part.start, 0), size), min(max(part.stop, 0), size))
        for part, size in zip(box, grid.shape_zyx, strict=True)
    )


def _on(grid: Grid, values: np.ndarray, source: Grid) -> np.ndarray:
    """Linearly resampled. Where the axes are the same, as they nearly always are, that is much faster."""
    axes = index_map(grid, source)[:3, :3]
    if np.allclose(axes, np.diag(np.diag(axes)), atol=1e-4):
        return resample(torch.from_numpy(np.ascontiguousarray(values, np.float32)), source, grid).numpy()
    return resampled(Volume(values.astype(np.float32), source), grid).voxels_zyx
