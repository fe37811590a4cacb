"""A segmentation node as one label map in its task's values, to read and to change in small parts.

Slicer's own calls go over a whole layer for each segment that changes, which is too slow on a large CT.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from MultiModalSegLib.correction.reach import among, outermost_part
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.messages import require
from MultiModalSegLib.spatial.grids import offset_in, pasted, spanning

from .. import segment_voxels
from ..segment_voxels import LABEL_MAP
from ..surfaces import CLOSED_SURFACE


@dataclass(frozen=True)
class _Role:
    key: str  # the segment's ID
    covers: tuple[int, ...]  # the values whose voxels it holds
    value: int  # of those of its voxels that no narrower segment holds


class LabelValues:
    """All grids are in the node's own coordinates, and on the lattice of its voxels."""

    def __init__(self, node: Any, task: Task, meanings: Mapping[str, str], undivided: bool = False) -> None:
        """`meanings` gives the structure or region of each segment that has one, by its ID."""
        self.node, self.task, self.meanings, self._undivided = node, task, dict(meanings), undivided
        self._dtype = np.min_scalar_type(max(one.value for one in task.written_structures))
        self._stale_surfaces: set[str] = set()

    def lattice(self) -> Grid | None:
        """The voxels of the first layer that has any."""
        segment_voxels.require_voxels(self.node)
        grids = [layer.grid for key in self._segments.GetSegmentIDs() if (layer := self._layer(key))]
        require(
            all(offset_in(grid, grids[0]) is not None for grid in grids),
            f"The segments of '{self.node.GetName()}' have voxels of different sizes or places.",
            "Give them one geometry, with Segment Editor's 'Specify geometry'.",
        )
        return grids[0] if grids else None

    def labelled(self) -> Volume | None:
        """All of it, cut down to the labelled voxels."""
        grid = None
        for image in {self._image(role.key) for role in self._roles()}:
            layer = segment_voxels.layer_of(image)
            if layer and (box := bounding_box(layer.voxels_zyx)):
                grid = spanning(grid or layer.grid.cropped(box), layer.grid.cropped(box))
        return self.read(grid) if grid else None

    def read(self, grid: Grid) -> Volume:
        roles = self._roles()
        is_one_layer = (
            self._segments.GetNumberOfLayers() == 1 and len(roles) == self._segments.GetNumberOfSegments()
        )
        if is_one_layer and all(self._number(role.key) == role.value for role in roles):  # as our results are
            return Volume(self._on(roles[0].key, grid).astype(self._dtype, copy=False), grid)
        values, layers = np.zeros(grid.shape_zyx, self._dtype), {}
        for role in roles:
            if (image := self._image(role.key)) not in layers:
                layers[image] = self._on(role.key, grid)
            np.copyto(values, role.value, where=layers[image] == self._number(role.key), casting="unsafe")
        return Volume(values, grid)

    def foreign(self, grid: Grid) -> np.ndarray:
        """The voxels of segments that are none of the task's, where a change would overwrite them."""
        shared, found = {self._image(role.key) for role in self._roles()}, np.zeros(grid.shape_zyx, bool)
        for key in self._segments.GetSegmentIDs():
            if key not in self.meanings and self._image(key) in shared:
                found |= self._on(key, grid) == self._number(key)
        return found

    def write(self, values: Volume, changed: np.ndarray) -> None:
        """Give the `changed` voxels these values. The surfaces follow with `update_surfaces`."""
        before, new = self.read(values.grid).voxels_zyx[changed], values.voxels_zyx[changed]
        self._add_segments(set(np.unique(new).tolist()) - {0})
        had_surfaces = self._segments.ContainsRepresentation(CLOSED_SURFACE)
        touched, served = [], set()
        for role in self._roles():
            was, now = among(before, role.covers), among(new, role.covers)
            if (was == now).all() and not (now & (new == role.value)).any():
                continue
            held, number = self._with_room(role.key, values.grid), self._number(role.key)
            own = held[changed]
            own[(own == number) & ~now] = 0
            if role.covers not in served:  # of two segments that mean the same, the first one grows
                own[now & (~was | (new == role.value))] = number
            held[changed] = own
            served.add(role.covers)
            touched.append(role.key)
        self._stale_surfaces |= set(touched) if had_surfaces else set()
        for key in touched:
            # The image's own Modified would throw away the surfaces of all the segments.
            self._image(key).GetPointData().GetScalars().Modified()
            for event in ("SourceRepresentationModified", "RepresentationModified"):
                self._segments.InvokeEvent(getattr(slicer.vtkSegmentation, event), key)

    def update_surfaces(self) -> None:
        stale, self._stale_surfaces = self._stale_surfaces, set()
        for segment in filter(None, map(self._segments.GetSegment, stale)):
            segment.RemoveRepresentation(CLOSED_SURFACE)
        if stale:
            self.node.CreateClosedSurfaceRepresentation()

    @property
    def _segments(self) -> Any:
        return self.node.GetSegmentation()

    def _image(self, key: str) -> Any:
        return self._segments.GetSegment(key).GetRepresentation(LABEL_MAP)

    def _number(self, key: str) -> int:
        return int(self._segments.GetSegment(key).GetLabelValue())

    def _layer(self, key: str) -> Volume | None:
        return segment_voxels.layer_of(self._image(key))

    def _on(self, key: str, grid: Grid) -> np.ndarray:
        layer = self._layer(key)
        return pasted(layer, grid) if layer else np.zeros(grid.shape_zyx, np.uint8)

    def _roles(self) -> list[_Role]:
        """The widest come first, so that the narrower ones are drawn over them."""
        task, whole = self.task, self.task.undivided
        names = {key: name for key, name in self.meanings.items() if self._segments.GetSegment(key)}
        roles = []
        for key, name in names.items():
            covers = task.values(name)
            inner = {
                v
                for other in names.values()
                if set(task.values(other)) < set(covers)
                for v in task.values(other)
            }
            choices = (*task.values(outermost_part(task, name)), *covers)
            if whole and self._undivided and name == whole.region:
                choices = (whole.structure.value,)
            roles.append(_Role(key, covers, next((v for v in choices if v not in inner), choices[0])))
        return sorted(roles, key=lambda role: -len(role.covers))

    def _add_segments(self, values: set[int]) -> None:
        for one in self.task.written_structures:
            if one.value in values - {role.value for role in self._roles()}:
                key = (
                    self._segments.GenerateUniqueSegmentID(one.name)
                    if self._segments.GetSegment(one.name)
                    else one.name
                )
                key = self._segments.AddEmptySegment(key, one.title, [part / 255 for part in one.colour])
                self.meanings[key] = one.name

    def _with_room(self, key: str, grid: Grid) -> np.ndarray:
        """The voxels of the segment's layer within the grid, to be changed in place."""
        layer, number = self._layer(key), self._number(key)
        room = spanning(layer.grid, grid) if layer else grid
        dtype = np.promote_types(layer.voxels_zyx.dtype if layer else np.uint8, np.min_scalar_type(number))
        if not layer or room.shape_zyx != layer.grid.shape_zyx or dtype != layer.voxels_zyx.dtype:
            segment_voxels.fill_layer(self._image(key), Volume(self._on(key, room).astype(dtype), room))
            layer = self._layer(key)
        assert layer
        start = offset_in(grid, layer.grid)
        assert start is not None
        return layer.voxels_zyx[*map(slice, start, start + grid.shape_zyx)]
