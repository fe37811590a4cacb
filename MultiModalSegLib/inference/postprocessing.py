"""Removing stray findings. It works on probabilities, so the next most likely class takes their place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.data.task import Task
from MultiModalSegLib.data.volume import Box, bounding_box
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.measures.volumes import centre_of_finding_zyx
from MultiModalSegLib.messages import Note
from MultiModalSegLib.models.spec import Postprocessing

_TOUCHING = np.ones((3, 3, 3), bool)
_SMALLEST_NAMED_ML = 0.5


@dataclass(frozen=True)
class Removal:
    """A sizeable finding that was left out."""

    warning: Note
    probabilities: Probabilities  # of this finding alone, in a box around it


def combined(settings: Sequence[Postprocessing]) -> Postprocessing:
    """An ensemble removes whatever any of its models would."""
    specks = sorted((ml, name) for one in settings for name, ml in one.specks_ml.items())
    return Postprocessing(
        one_piece_each=any(one.one_piece_each for one in settings),
        largest_piece=tuple(sorted({name for one in settings for name in one.largest_piece})),
        smallest_ml=max(one.smallest_ml for one in settings),
        least_confidence=max(one.least_confidence for one in settings),
        specks_ml={name: ml for ml, name in specks},
    )


def clean(probabilities: Probabilities, settings: Postprocessing, undivided: bool) -> list[Removal]:
    """Change `probabilities` in place."""
    if settings.one_piece_each:
        keep_one_piece_each(probabilities)
    removals = _remove_islands(probabilities, settings.largest_piece)
    removals += _remove_strays(probabilities, settings)
    for name, ml in settings.specks_ml.items():
        if not undivided and name in probabilities.outputs.channels:
            for part in (probabilities, *(removal.probabilities for removal in removals)):
                _remove_specks(part, name, ml)
    return removals


def _remove_islands(probabilities: Probabilities, names: Sequence[str]) -> list[Removal]:
    """Keep the largest piece of each of these classes. The others become background."""
    if not names:
        return []
    labels, grid, removals = probabilities.labels(), probabilities.grid, []
    for name in names:
        box, pieces, volumes_ml = _pieces(labels == probabilities.task.values(name)[0], grid.voxel_ml)
        islands = np.argsort(-volumes_ml[1:], kind="stable")[1:] + 1
        removals += [
            _removal(f"separate piece of {name}", pieces == piece, box, probabilities)
            for piece in islands
            if volumes_ml[piece] >= _SMALLEST_NAMED_ML
        ]
        _clear(probabilities.values[:, *box], np.isin(pieces, islands), probabilities)
    return removals


def _remove_strays(probabilities: Probabilities, settings: Postprocessing) -> list[Removal]:
    if not settings.smallest_ml and not settings.least_confidence:
        return []
    box, pieces, volumes_ml = _pieces(probabilities.labels() > 0, probabilities.grid.voxel_ml)
    found = probabilities.cropped(box)
    confident = np.zeros(len(volumes_ml), bool)
    confident[pieces[(found.any_structure() >= settings.least_confidence).cpu().numpy()]] = True
    dropped = ~confident | (volumes_ml < settings.smallest_ml)
    dropped[0] = False
    named = sorted(np.flatnonzero(dropped & (volumes_ml >= _SMALLEST_NAMED_ML)), key=lambda n: -volumes_ml[n])
    removals = [
        _removal(
            "small finding" if confident[piece] else "doubtful finding", pieces == piece, box, probabilities
        )
        for piece in named
    ]
    _clear(found.values, dropped[pieces], probabilities)
    return removals


def _removal(what: str, piece: np.ndarray, box: Box, probabilities: Probabilities) -> Removal:
    """`piece` marks the finding within `box`."""
    mask = np.zeros(probabilities.grid.shape_zyx, bool)
    mask[box] = piece
    around, centre = bounding_box(mask, margin=2), centre_of_finding_zyx(mask)
    assert around is not None and centre is not None
    alone = probabilities.cropped(around)
    alone = replace(alone, values=alone.values.clone())
    _clear(alone.values, (alone.labels() > 0) & ~mask[around], alone)
    cause = f"A {what} of {np.count_nonzero(piece) * alone.grid.voxel_ml:.1f} ml was left out."
    place = tuple(probabilities.grid.to_lps_mm(centre).tolist())
    return Removal(
        Note(cause, "Look at the scan there.", "left-out", place_lps_mm=place, level="warning"), alone
    )


def _remove_specks(probabilities: Probabilities, name: str, smallest_ml: float) -> None:
    """Clear a sigmoid channel's small pieces, which then join what surrounds them."""
    channel = probabilities.values[probabilities.outputs.names(probabilities.task).index(name)]
    box, pieces, volumes_ml = _pieces((channel > 0.5).cpu().numpy(), probabilities.grid.voxel_ml)
    small = volumes_ml < smallest_ml
    small[0] = False
    channel[box].masked_fill_(torch.from_numpy(small[pieces]).to(channel.device), 0)


def _pieces(found: np.ndarray, voxel_ml: float) -> tuple[Box, np.ndarray, np.ndarray]:
    """A box around all that was found, its pieces numbered from 1, and the ml of each number."""
    box = bounding_box(found) or (slice(0, 1),) * 3
    pieces, _ = ndimage.label(found[box], _TOUCHING)
    return box, pieces, np.bincount(pieces.ravel()) * voxel_ml


def keep_one_piece_each(probabilities: Probabilities) -> None:
    """Keep the piece that is most like the whole organ, then the largest piece of each structure in it."""
    labels = probabilities.labels()
    box = bounding_box(labels)
    if box is None:
        return
    labels, values = labels[box], probabilities.values[:, *box]
    _clear(values, (labels > 0) & ~likeliest_organ(labels, probabilities.task), probabilities)
    if probabilities.outputs.activation != "softmax":
        return
    for _ in range(2):  # what replaces one island can be an island itself
        labels = Probabilities(values, probabilities.grid, probabilities.task, probabilities.outputs).labels()
        for channel, structure in enumerate(probabilities.task.structures, start=1):
            if own := bounding_box(labels == structure.value):
                pieces, count = ndimage.label(labels[own] == structure.value)
                if count > 1:
                    islands = (pieces != np.bincount(pieces[pieces > 0]).argmax()) & (pieces > 0)
                    values[channel][own].masked_fill_(torch.from_numpy(islands).to(values.device), 0)


def likeliest_organ(labels: np.ndarray, task: Task) -> np.ndarray:
    """Return the piece that holds much of every structure. A false piece may be larger, but holds few."""
    pieces, count = ndimage.label(labels > 0, _TOUCHING)
    voxels = [np.bincount(pieces[labels == s.value], minlength=count + 1) for s in task.structures]
    return pieces == max(np.sqrt(voxels).sum(axis=0).argmax(), 1)


def _clear(values: torch.Tensor, where: np.ndarray, probabilities: Probabilities) -> None:
    if not where.any():
        return
    mask = torch.from_numpy(where).to(values.device)
    values.masked_fill_(mask, 0)
    if probabilities.outputs.activation == "softmax":
        values[0].masked_fill_(mask, 1)
