"""Keeping a follow-up's labels still where the scans have not changed.

A network's answer moves with the head's pose and with noise, by as much as a few months' growth. So wherever
a later exam looks like an earlier one, it takes the earlier probabilities in place of its own. Wherever it
plainly does not, a finding of which the network is unsure is believed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.spatial.grids import box_around
from MultiModalSegLib.spatial.itk import transform_of
from MultiModalSegLib.spatial.longitudinal import Scans, likeness
from MultiModalSegLib.spatial.resampling import resampled

_NEGLIGIBLE = 0.02
_SURE = 0.9  # a finding's highest probability
# Its mean difference from the earlier exam, in standard deviations of healthy tissue. In training cases,
# false findings stayed under 0.4, and grafted lesions were above 1.4.
_PLAIN_CHANGE = 0.8
_ODDS_OF_CHANGE = 9  # what makes the faintest finding sure
_RIM_VOXELS = 2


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
        alike = likeness(answer.scans, own.scans, back, lesions)
        weight = resampled(alike.unchanged, now.grid).voxels_zyx
        now.values.lerp_(then.values, torch.from_numpy(weight).to(now.values))
        confirm_changed(now, alike.difference)


def confirm_changed(probabilities: Probabilities, difference: Volume) -> None:
    """Raise, in place, the odds of each doubtful finding that lies where the scans have plainly changed."""
    found = probabilities.any_structure().float().cpu().numpy()
    pieces, _ = ndimage.label(found > 0.5, np.ones((3, 3, 3), bool))
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        wide = tuple(
            slice(max(part.start - _RIM_VOXELS, 0), min(part.stop + _RIM_VOXELS, size))
            for part, size in zip(box, pieces.shape, strict=True)
        )
        piece, near = pieces[wide] == number, probabilities.cropped(wide)
        if found[wide][piece].max() >= _SURE:
            continue
        if resampled(difference, near.grid).voxels_zyx[piece].mean() >= _PLAIN_CHANGE:
            around = torch.from_numpy(ndimage.binary_dilation(piece, iterations=_RIM_VOXELS))
            _raise_odds(near, 1 + (_ODDS_OF_CHANGE - 1) * around.to(near.values))


def _raise_odds(probabilities: Probabilities, factor: torch.Tensor) -> None:
    """Those of there being any structure. Of nested regions, the first holds the others."""
    values = probabilities.values
    if probabilities.outputs.activation == "softmax":
        values[1:] *= factor
        values /= values.sum(0)
    else:
        values[0] *= factor / (1 + (factor - 1) * values[0])
