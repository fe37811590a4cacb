"""Label maps over time."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.data.volume import Box, Grid, Volume, bounding_box


@dataclass(frozen=True)
class _Packed:
    box: Box
    number_type: np.dtype
    voxels: bytes


class LabelPhases:
    """One label map for each phase, on one grid. They are kept packed, in a few kB each for a cine."""

    def __init__(self, grid: Grid, phases: Iterable[np.ndarray] = ()) -> None:
        self.grid = grid
        self._phases: list[_Packed] = []
        for voxels_zyx in phases:
            self.append(voxels_zyx)

    def append(self, voxels_zyx: np.ndarray) -> None:
        box = bounding_box(voxels_zyx) or (slice(0, 1),) * 3
        self._phases.append(_Packed(box, voxels_zyx.dtype, zlib.compress(voxels_zyx[box].tobytes(), 1)))

    @property
    def number_type(self) -> np.dtype:
        return np.result_type(*{one.number_type for one in self._phases})

    def __len__(self) -> int:
        return len(self._phases)

    def __getitem__(self, index: int) -> Volume:
        packed, voxels = self._phases[index], np.zeros(self.grid.shape_zyx, self.number_type)
        part = voxels[packed.box]
        part[:] = np.frombuffer(zlib.decompress(packed.voxels), packed.number_type).reshape(part.shape)
        return Volume(voxels, self.grid)

    def __iter__(self) -> Iterator[Volume]:
        return (self[index] for index in range(len(self)))

    def unpacked_tzyx(self) -> np.ndarray:
        return np.stack([one.voxels_zyx for one in self])
