"""Time Dice, HD and HD95 against MONAI's on a BraTS case, and check that the figures agree.

    python Testing/benchmarks/metrics.py PREDICTION REFERENCE

Both sides start from the same whole-volume masks of WT, TC and ET. Ours gives the other whole-mask metrics in
the same pass; reading the files and the lesion-wise scores are timed for neither.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import monai
import numpy as np
import torch
from monai.metrics import compute_dice, compute_hausdorff_distance

from MultiModalSegLib.evaluation.choices import Choices
from MultiModalSegLib.evaluation.matching import match_prediction, match_reference
from MultiModalSegLib.evaluation.scoring import score_masks
from MultiModalSegLib.imaging.segment_files import read_segments

REGIONS = ("WT", "TC", "ET")
KEYS = ("dice", "hd_mm", "hd95_mm")


def timed(work: Callable[[], np.ndarray]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prediction", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    reference = match_reference(read_segments(arguments.reference), Choices())
    predicted = match_prediction(
        read_segments(arguments.prediction, False), "prediction", Choices(), reference.task
    )
    grid = reference.segments.grid
    masks = [np.stack([one.masks_on(grid)(name) for name in REGIONS]) for one in (predicted, reference)]
    tensors = [torch.from_numpy(stack)[None] for stack in masks]
    settings = {"include_background": True, "spacing": grid.spacing_zyx_mm.tolist()}

    def ours() -> np.ndarray:
        rows = [score_masks(one, other, grid) for one, other in zip(*masks, strict=True)]
        return np.array([[row[key] for row in rows] for key in KEYS], float)

    def theirs() -> np.ndarray:
        distances = (compute_hausdorff_distance(*tensors, percentile=p, **settings) for p in (None, 95))
        return torch.cat([compute_dice(*tensors), *distances]).numpy()

    difference = np.abs(ours() - theirs()).max()  # which also warms both up
    rounds = [(timed(ours), timed(theirs)) for _ in range(arguments.rounds)]
    ratios = [other / own for own, other in rounds]
    own, other = (statistics.median(seconds) for seconds in zip(*rounds, strict=True))
    print(f"Ours {own:.3f} s, MONAI {monai.__version__} {other:.3f} s on {torch.get_num_threads()} thread(s)")
    print(f"{statistics.median(ratios):.1f}x as fast (from {min(ratios):.1f} to {max(ratios):.1f})")
    print(f"Largest difference in Dice, HD or HD95: {difference:.6f}")
    if not difference <= 1e-3:
        raise SystemExit("The figures differ, or a region is empty.")


if __name__ == "__main__":
    main()
