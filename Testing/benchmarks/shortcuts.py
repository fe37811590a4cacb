"""What the shortcuts cost in Dice: each model as it runs, against plain float32 on the whole volume.

PYTHONPATH=Testing python -m benchmarks.shortcuts DATA_SET CASE_LIST MODEL...
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import torch

from MultiModalSegLib import compare
from MultiModalSegLib.inference import devices, predictor, preprocessing
from MultiModalSegLib.networks.compact import CompactUNet

MOST_LOSS = 0.003


@contextmanager
def without_shortcuts() -> Iterator[None]:
    """No bfloat16, no folded norms, no crop to the brain."""

    def uncropped(exam, task, settings, device):
        return preprocessing.preprocess(exam, task, replace(settings, crop_to_foreground=False), device)

    with ExitStack() as changes:
        changes.enter_context(patch.object(devices, "fast_dtype", lambda device: torch.float32))
        changes.enter_context(patch.object(CompactUNet, "fold_norms"))
        changes.enter_context(patch.object(predictor, "preprocess", uncropped))
        changes.enter_context(patch.object(predictor, "focused", lambda prepared, *_: prepared))
        yield


def mean_dice(data: str, cases: str, model: str) -> float:
    predictor._load.cache_clear()
    with tempfile.TemporaryDirectory() as folder:
        rows = compare(data, folder, models=model, cases=Path(cases), members=False, report=False).rows
    return fmean(row["dice"] for row in rows if row["dice"] is not None)


def main(data: str, cases: str, *models: str) -> None:
    for model in models:
        fast = mean_dice(data, cases, model)
        with without_shortcuts():
            plain = mean_dice(data, cases, model)
        verdict = "within" if abs(fast - plain) <= MOST_LOSS else "BEYOND"
        print(f"{model}: {fast:.4f} as it runs, {plain:.4f} plain; {verdict} {MOST_LOSS}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
