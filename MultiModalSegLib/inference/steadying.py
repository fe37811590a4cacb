"""Keeping a follow-up's labels still where the scans have not changed.

A network's answer moves with the head's pose and with noise, by as much as a few months' growth. So wherever
a later exam looks like an earlier one, it takes the earlier probabilities in place of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.grids import box_around
from MultiModalSegLib.spatial.itk import transform_of
from MultiModalSegLib.spatial.longitudinal import Scans, unchanged
from MultiModalSegLib.spatial.resampling import resampled

_NEGLIGIBLE = 0.02


@dataclass(frozen=True, eq=False)
class Answer:
    """What the models made of one exam by itself."""

    scans: Scans
    probabilities: Probabilities  # on the CPU
    to_first: np.ndarray

    @staticmethod
    def of(scans: Scans, probabilities: Probabilities, to_first: np.ndarray) -> "Answer":
        """Keep a copy of the part that holds anything."""
        box = bounding_box((probabilities.any_structure() > _NEGLIGIBLE).cpu().numpy(), 2)
        part = probabilities.cropped(box or (slice(0, 1),) * 3)
        return Answer(scans, replace(part, values=part.values.to("cpu", torch.float32, copy=True)), to_first)

    def of_structure(self, name: str) -> Volume:
        values = self.probabilities.as_outputs(Outputs("sigmoid", (name,))).values[0]
        return Volume(values.numpy(), self.probabilities.grid)


def steady(probabilities: Probabilities, own: Answer, earlier: Sequence[Answer]) -> None:
    """Change `probabilities` in place. Of the `earlier` answers, the last that fits a place counts there."""
    for answer in earlier:
        back, before = np.linalg.solve(answer.to_first, own.to_first), answer.probabilities
        moved = replace(before.grid, zyx_to_lps=np.linalg.solve(back, before.grid.zyx_to_lps))
        around, sizes = (
            box_around([moved, own.probabilities.grid], probabilities.grid),
            probabilities.grid.shape_zyx,
        )
        box = tuple(
            slice(max(p.start, 0), max(min(p.stop, n), 0)) for p, n in zip(around, sizes, strict=True)
        )
        now = probabilities.cropped(box)
        channels = [Volume(channel.numpy(), before.grid) for channel in before.values]
        values = np.stack([resampled(one, now.grid, transform_of(back)).voxels_zyx for one in channels])
        if before.outputs.activation == "softmax":  # beyond the kept part, all is background
            values[0] = 1 - values[1:].sum(axis=0)
        then = replace(now, values=torch.from_numpy(values).to(now.values))
        lesions = Volume(
            torch.maximum(then.any_structure(), now.any_structure()).float().cpu().numpy(), now.grid
        )
        weight = resampled(unchanged(answer.scans, own.scans, back, lesions), now.grid).voxels_zyx
        now.values.lerp_(then.values, torch.from_numpy(weight).to(now.values))
