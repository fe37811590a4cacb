"""A small part of a label map, packed as text so that it can pass through JSON and be kept in a scene."""

import base64
import zlib
from dataclasses import dataclass, field

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.messages import Note

_STORED_AS = "<u2"


@dataclass(frozen=True)
class Piece:
    shape_zyx: tuple[int, int, int]
    zyx_to_lps: tuple[float, ...]  # the 4x4 matrix, row by row
    packed: str = field(repr=False)

    @staticmethod
    def of(labels: Volume) -> "Piece":
        """Keep the box around the labelled voxels."""
        part = labels.cropped(bounding_box(labels.voxels_zyx) or (slice(0, 1),) * 3)
        packed = base64.b64encode(zlib.compress(part.voxels_zyx.astype(_STORED_AS).tobytes()))
        return Piece(part.grid.shape_zyx, tuple(part.grid.zyx_to_lps.ravel().tolist()), packed.decode())

    def labels(self) -> Volume:
        voxels = np.frombuffer(zlib.decompress(base64.b64decode(self.packed)), _STORED_AS)
        return Volume(
            voxels.reshape(self.shape_zyx), Grid(self.shape_zyx, np.reshape(self.zyx_to_lps, (4, 4)))
        )


@dataclass(frozen=True)
class LeftOut:
    """A finding that the clean-up removed, with the labels that it would have had on the result's voxels."""

    note: Note
    piece: Piece
