"""Dice, HD and HD95 against MONAI's on a BraTS case, with a check that the figures agree.

Both sides start from the same whole-volume masks of WT, TC and ET. Ours gives the other whole-mask metrics in
the same pass, and each measures the surfaces' distances once. Reading the files and the lesion-wise scores
are timed for neither.
"""

from pathlib import Path

import numpy as np
import torch
from monai.metrics import compute_dice
from monai.metrics.utils import get_edge_surface_distance

from benchmarks.clock import mean_seconds
from benchmarks.results import Sample
from MultiModalSegLib.evaluation.scoring import score_masks
from MultiModalSegLib.labels.choices import LabelChoices
from MultiModalSegLib.labels.matching import match_prediction, match_reference
from MultiModalSegLib.labels.reading import read_segments

_REGIONS = ("WT", "TC", "ET")
_KEYS = ("dice", "hd_mm", "hd95_mm")


def in_turn(prediction_file: Path, reference_file: Path, rounds: int) -> tuple[list[Sample], list[Sample]]:
    reference = match_reference(read_segments(reference_file), LabelChoices())
    predicted = match_prediction(
        read_segments(prediction_file, False), "prediction", LabelChoices(), reference.task
    )
    grid = reference.segments.grid
    masks = [np.stack([one.masks_on(grid)(name) for name in _REGIONS]) for one in (predicted, reference)]
    tensors = [torch.from_numpy(stack)[None] for stack in masks]
    spacing_mm = grid.spacing_zyx_mm.tolist()

    def ours() -> np.ndarray:
        rows = [score_masks(one, other, grid) for one, other in zip(*masks, strict=True)]
        return np.array([[row[key] for row in rows] for key in _KEYS], float)

    def theirs() -> np.ndarray:
        columns = []
        for one, other, dice in zip(tensors[0][0], tensors[1][0], compute_dice(*tensors)[0], strict=True):
            ways = get_edge_surface_distance(one, other, spacing=spacing_mm, symmetric=True)[1]
            columns.append([dice, *(max(way.quantile(share) for way in ways) for share in (1.0, 0.95))])
        return torch.tensor(columns).T.numpy()

    difference = np.abs(ours() - theirs()).max()  # which also warms both up
    if not difference <= 1e-3:
        raise ValueError(f"The figures differ by {difference}, or a region is empty.")
    note = f"the figures differ by {difference:.6f} at most"
    pairs = [(Sample(mean_seconds(ours), note=note), Sample(mean_seconds(theirs))) for _ in range(rounds)]
    return [own for own, _ in pairs], [other for _, other in pairs]
