"""Which voxels the user has changed by hand, so that no click changes them again."""

import base64
import json
import zlib

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.spatial.grids import offset_in, pasted, spanning

from .. import segment_voxels
from .label_values import LabelValues

_STORED = "MultiModalSeg.Painted"


class Painting:
    """It keeps the labels as the model and the clicks left them. Whatever differs was done by hand."""

    def __init__(self, values: LabelValues) -> None:
        self.values = values
        self._unpainted = values.labelled()
        self._lattice = values.lattice()
        self._earlier = _from_text(values.node.GetAttribute(_STORED))  # from before the scene was saved
        self._stored_at = segment_voxels.stamp(values.node)
        if self._earlier and not self._lies_on_lattice(self._earlier.grid):
            self._earlier = None

    @property
    def still_fits(self) -> bool:
        """Not once the node has been resampled, or a transform hardened on it."""
        return self._lies_on_lattice(self.values.lattice())

    def within(self, now: Volume) -> np.ndarray:
        painted = now.voxels_zyx != (pasted(self._unpainted, now.grid) if self._unpainted else 0)
        return painted | pasted(self._earlier, now.grid) if self._earlier else painted

    def accept(self, values: Volume, changed: np.ndarray) -> None:
        """These voxels were changed by a click."""
        known = self._unpainted or Volume(np.zeros_like(values.voxels_zyx), values.grid)
        if (room := spanning(known.grid, values.grid)).shape_zyx != known.grid.shape_zyx:
            known = Volume(pasted(known, room), room)
        start = offset_in(values.grid, room)
        assert start is not None
        np.copyto(
            known.voxels_zyx[*map(slice, start, start + changed.shape)], values.voxels_zyx, where=changed
        )
        self._unpainted, self._lattice = known, self._lattice or values.grid

    def store(self) -> None:
        """On the node, so that a saved scene keeps it."""
        stamp = segment_voxels.stamp(self.values.node)
        if stamp == self._stored_at or not self.still_fits:
            return
        self._stored_at = stamp
        grid = None
        for volume in filter(None, (self.values.labelled(), self._unpainted, self._earlier)):
            grid = spanning(grid or volume.grid, volume.grid)
        painted = grid and Volume(self.within(self.values.read(grid)), grid)
        box = painted and bounding_box(painted.voxels_zyx)
        self.values.node.SetAttribute(_STORED, _as_text(painted.cropped(box)) if painted and box else None)

    def forget(self) -> None:
        self.values.node.RemoveAttribute(_STORED)

    def _lies_on_lattice(self, grid: Grid | None) -> bool:
        return grid is None or self._lattice is None or offset_in(grid, self._lattice) is not None


def _as_text(mask: Volume) -> str:
    bits = base64.b64encode(zlib.compress(np.packbits(mask.voxels_zyx).tobytes())).decode()
    return json.dumps([mask.grid.shape_zyx, mask.grid.zyx_to_lps.tolist(), bits])


def _from_text(text: str | None) -> Volume | None:
    if not text:
        return None
    shape, matrix, bits = json.loads(text)
    packed = np.frombuffer(zlib.decompress(base64.b64decode(bits)), np.uint8)
    voxels = np.unpackbits(packed, count=int(np.prod(shape))).view(bool).reshape(shape)
    return Volume(voxels, Grid(tuple(shape), np.array(matrix)))
