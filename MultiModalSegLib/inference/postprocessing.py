"""Removing stray findings. It works on probabilities, so the next most likely class takes their place."""

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.imaging.volume import bounding_box
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.spec import Postprocessing

_TOUCHING = np.ones((3, 3, 3), bool)


def remove_strays(belief: Probabilities, settings: Postprocessing, scan_voxel_ml: float) -> list[float]:
    """Change `belief` in place; return the volume in ml of each small or doubtful finding dropped."""
    if settings.one_piece_each:
        keep_one_piece_each(belief)
    if not settings.smallest_ml and not settings.least_confidence:
        return []
    found = belief.labels() > 0
    box = bounding_box(found)
    if box is None:
        return []
    pieces, count = ndimage.label(found[box], _TOUCHING)
    volumes_ml = _volumes_ml(pieces, belief, scan_voxel_ml)
    confident = np.zeros(count + 1, bool)
    confident[pieces[(belief.cropped(box).any_structure() >= settings.least_confidence).cpu().numpy()]] = True
    dropped = ~confident | (volumes_ml < settings.smallest_ml)
    dropped[0] = False
    _clear(belief.values[:, *box], dropped[pieces], belief)
    return volumes_ml[dropped].tolist()


def remove_specks(belief: Probabilities, name: str, smallest_ml: float, scan_voxel_ml: float) -> list[float]:
    """Clear a sigmoid channel's small pieces in place, which join what surrounds them; return their ml."""
    channel = belief.values[belief.outputs.names(belief.task).index(name)]
    found = (channel > 0.5).cpu().numpy()
    box = bounding_box(found)
    if box is None:
        return []
    pieces, _ = ndimage.label(found[box], _TOUCHING)
    volumes_ml = _volumes_ml(pieces, belief, scan_voxel_ml)
    small = volumes_ml < smallest_ml
    small[0] = False
    channel[box].masked_fill_(torch.from_numpy(small[pieces]).to(channel.device), 0)
    return volumes_ml[small].tolist()


def keep_one_piece_each(belief: Probabilities) -> None:
    """Keep the piece that is most like the whole organ, then the largest piece of each structure in it."""
    labels = belief.labels()
    box = bounding_box(labels)
    if box is None:
        return
    labels, values = labels[box], belief.values[:, *box]
    _clear(values, (labels > 0) & ~likeliest_organ(labels, belief.task), belief)
    if belief.outputs.activation != "softmax":
        return
    for _ in range(2):  # what replaces one island can be an island itself
        labels = Probabilities(values, belief.frame, belief.task, belief.outputs).labels()
        for channel, structure in enumerate(belief.task.structures, start=1):
            if own := bounding_box(labels == structure.value):
                pieces, count = ndimage.label(labels[own] == structure.value)
                if count > 1:
                    islands = (pieces != np.bincount(pieces[pieces > 0]).argmax()) & (pieces > 0)
                    values[channel][own].masked_fill_(torch.from_numpy(islands).to(values.device), 0)


def likeliest_organ(labels: np.ndarray, task: Task) -> np.ndarray:
    """A liver taken for one chamber can be larger than the heart, but it does not hold all the structures."""
    pieces, count = ndimage.label(labels > 0, _TOUCHING)
    voxels = [np.bincount(pieces[labels == s.value], minlength=count + 1) for s in task.structures]
    return pieces == max(np.sqrt(voxels).sum(axis=0).argmax(), 1)


def _volumes_ml(pieces: np.ndarray, belief: Probabilities, scan_voxel_ml: float) -> np.ndarray:
    return np.bincount(pieces.ravel()) * scan_voxel_ml * np.prod([axis.step for axis in belief.frame])


def _clear(values: torch.Tensor, where: np.ndarray, belief: Probabilities) -> None:
    if not where.any():
        return
    mask = torch.from_numpy(where).to(values.device)
    values.masked_fill_(mask, 0)
    if belief.outputs.activation == "softmax":
        values[0].masked_fill_(mask, 1)
