"""A result's probabilities by name, on its input's grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from MultiModalSegLib.data.task import BACKGROUND, Structure
from MultiModalSegLib.data.volume import Grid, blocks, bounding_box, from_upright
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.measures.masks import measured_names
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.grids import covering_box, sources_of
from MultiModalSegLib.spatial.tensors import resample

_NEGLIGIBLE = 0.001
_BLOCK_SIDE = 192


class ProbabilityMaps(Mapping[str, np.ndarray]):
    """Each is made when it is asked for, since all those of a long CT would fill the memory.

    Only the box in which any structure reaches a probability of 0.001 is kept; the rest is background.
    """

    def __init__(self, probabilities: Probabilities, structures: Sequence[Structure], grid: Grid) -> None:
        task, outputs = probabilities.task, probabilities.outputs
        sought = measured_names(task, structures)
        if task.undivided and task.undivided.structure in structures:
            self._names: tuple[str, ...] = (task.undivided.region,)
            probabilities = probabilities.as_outputs(Outputs("sigmoid", self._names))
        else:
            self._names = tuple(name for name in outputs.names(task) if name in (BACKGROUND, *sought))
        box = bounding_box((probabilities.any_structure() > _NEGLIGIBLE).cpu().numpy(), margin=2)
        small = probabilities.cropped(box or (slice(0, 1),) * 3)
        self._kept = replace(small, values=small.values.to("cpu", copy=True).float(), way_back=None)
        self._grid = grid

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(f"{name!r} is not among {', '.join(self._names)}")
        kept, scan = self._kept, self._grid.turned_upright()
        channel = kept.values[kept.outputs.names(kept.task).index(name)]
        voxels = np.full(scan.shape_zyx, name == BACKGROUND, np.float32)
        for block in blocks(covering_box(kept.grid, scan), _BLOCK_SIDE):
            near = sources_of(scan.cropped(block), kept.grid)
            part = resample(channel[near], kept.grid.cropped(near), scan.cropped(block))
            voxels[block] = part.numpy().clip(0, 1)
        return from_upright(voxels, self._grid).voxels_zyx

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Probabilities of {', '.join(self._names)}"
