"""What the network would change for one click, on its own coarse grid."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from MultiModalSegLib.correction.reach import distances_mm, indices_of
from MultiModalSegLib.correction.scans import ClickScans
from MultiModalSegLib.data.volume import Grid, Volume, bounding_box
from MultiModalSegLib.models.folder import Model, open_model
from MultiModalSegLib.models.weights import load_member
from MultiModalSegLib.networks.base import Network
from MultiModalSegLib.networks.clicks import Prompt
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.spatial.tensors import resample_codes

WINDOW_VOXELS = 48
REACH_VOXELS = 22  # from the click; nothing further off changes
_SLACK_VOXELS = 2.5  # a click may miss the error by this much
# The click's distance from the outline tells how thick the error is. The network draws a thin one too large
# and a thick one too small, so its logits are shifted. A click further off starts a finding of its own.
# Chosen on training cases, with the errors of models that had not seen them.
_DEPTHS_VOXELS, _SHIFTS = (1, 2, 4, 7, 9), (-0.6, 0.4, 1.4, 1.8, 0)
_SHIFTED_DEPTHS = (2, 4)  # a shift upwards fades between so many depths from the click, or it would leak
_SURE = 4.0  # logits are clipped here, so that an outline falls between two voxels and not on one


@dataclass(frozen=True, eq=False)
class Proposal:
    grid: Grid  # around the change
    change: np.ndarray  # above 0 where the voxel should be as the click asks
    classes: np.ndarray  # (classes, z, y, x): logits for what a changed voxel becomes
    present: np.ndarray  # the classes that the labels have near the click


def propose(
    model: Model,
    scans: ClickScans,
    labels: Volume,
    class_of: np.ndarray,
    members: np.ndarray,
    adds: bool,
    place_lps_mm: np.ndarray,
    is_wary: bool,
) -> Proposal | None:
    """`class_of` turns label values into classes, of which `members` marks the clicked ones.

    A click that `is_wary` never takes more than the network gives.
    """
    centre = np.floor(indices_of(place_lps_mm, scans.grid).round(2) + 0.5).astype(int)
    box = tuple(slice(at - WINDOW_VOXELS // 2, at + WINDOW_VOXELS // 2) for at in centre)
    window = scans.grid.cropped(box)
    images = np.stack([labels_on(Volume(image, scans.grid), window) for image in scans.images])
    halved = window.rescaled(window.spacing_zyx_mm / 2)
    classes = resample_codes(class_of[labels_on(labels, halved)], halved, window)
    logits = _logits(model, images, scans.stream, classes, members, adds)
    changeable = members[classes] != adds
    voxels_away = distances_mm(Grid.upright(window.shape_zyx), np.full(3, WINDOW_VOXELS // 2))
    depth = voxels_away[~changeable].min(initial=np.inf)
    shift = np.interp(depth, _DEPTHS_VOXELS, _SHIFTS)
    if shift > 0:
        shift = 0 if is_wary else shift * np.interp(voxels_away / depth, _SHIFTED_DEPTHS, (1, 0))
    change = ((logits[0] if adds else -logits[0]) + shift).astype(np.float32)
    pieces, _ = ndimage.label(changeable & (change > 0) & (voxels_away < REACH_VOXELS - 2))
    chosen = np.isin(pieces, np.setdiff1d(pieces[voxels_away <= _SLACK_VOXELS], 0))
    around = bounding_box(chosen, 2)
    if around is None:
        return None
    chosen, change = chosen[around], change[around].clip(-_SURE, _SURE)
    # Beside the piece, voxels that are right already count as part of it, or a seam would stay between them.
    beside = ndimage.maximum_filter(chosen, 3)
    change = np.where(changeable[around], np.where(chosen, change, -np.abs(change)), _SURE / 2)
    change[~beside] = -_SURE
    return Proposal(window.cropped(around), change, logits[1:, *around], np.unique(classes))


def warm_up(model: Model, scans: ClickScans) -> None:
    """Load the networks and run them once, which makes the first click as quick as the others."""
    shape, members = (WINDOW_VOXELS,) * 3, np.arange(len(model.spec.task.structures) + 1) == 1
    images = np.zeros((len(scans.images), *shape), np.float32)
    _logits(model, images, scans.stream, np.zeros(shape, np.uint8), members, True)


@torch.inference_mode()
def _logits(
    model: Model, images: np.ndarray, stream: int, classes: np.ndarray, members: np.ndarray, adds: bool
) -> np.ndarray:
    prompt = Prompt(
        torch.from_numpy(classes).long()[None],
        torch.from_numpy(members)[None],
        torch.tensor([adds]),
        torch.full((1, 3), WINDOW_VOXELS // 2),
    )
    answers = [network(torch.from_numpy(images)[None], stream, prompt)[0] for network in _networks_of(model)]
    return torch.stack(answers).mean(0).numpy()


def _networks_of(model: Model) -> list[Network]:
    return _loaded(model.folder, tuple(path.stat().st_mtime_ns for path in model.weights_files))


@lru_cache(2)
def _loaded(folder: Path, changed_ns: tuple[int, ...]) -> list[Network]:
    model = open_model(folder)
    networks = [load_member(model.spec, path) for path in model.weights_files]
    for network in networks:
        network.fold_norms()
    return networks
