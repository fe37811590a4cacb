"""Taking labels back to a scan voxel by voxel, as tools do that interpolate nothing on the way back."""

from dataclasses import dataclass

import numpy as np

from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.spatial.grids import offset_in


@dataclass(frozen=True, eq=False)
class NearestVoxels:
    source: Grid
    scan: Grid  # with the same axes
    indices_zyx: tuple[np.ndarray, ...]  # along each axis of the scan: an index in `source`, or -1 for none

    def labels_on_scan(self, labels: Volume) -> np.ndarray:
        """`labels` cover `source`, or a box in it. Around them lies background."""
        voxels, starts = np.pad(labels.voxels_zyx, 1), offset_in(labels.grid, self.source)
        assert starts is not None
        for axis, (indices, start) in enumerate(zip(self.indices_zyx, starts, strict=True)):
            voxels = voxels.take(indices - start + 1, axis, mode="clip")
        return voxels
