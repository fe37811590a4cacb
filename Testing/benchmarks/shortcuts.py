"""What the shortcuts cost in Dice: each model as it runs, without each of them, and without all.

PYTHONPATH=Testing python -m benchmarks.shortcuts DATA_SET CASE_LIST MODEL...
"""

import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import torch

from MultiModalSegLib import compare
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.inference import devices, predictor
from MultiModalSegLib.inference.preprocessing import Prepared, preprocess
from MultiModalSegLib.models.spec import Preprocessing
from MultiModalSegLib.networks.compact import CompactUNet

MOST_CHANGE = 0.003


def _uncropped(exam: Exam, task: Task, settings: Preprocessing, device: torch.device) -> Prepared:
    return preprocess(exam, task, replace(settings, crop_to_foreground=False), device)


# What is put in place of what, to do without each shortcut.
WITHOUT = {
    "16 bits": [(devices, "fast_dtype", lambda device: torch.float32)],
    "folded norms": [(CompactUNet, "fold_norms", lambda network: None)],
    "cropping": [(predictor, "preprocess", _uncropped), (predictor, "focused", lambda whole, *_: whole)],
}


def mean_dice(data: str, cases: str, model: str, without: Iterable[str]) -> float:
    predictor._load.cache_clear()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as changes:
        for change in (change for name in without for change in WITHOUT[name]):
            changes.enter_context(patch.object(*change))
        rows = compare(data, folder, models=model, cases=Path(cases), members=False, report=False).rows
    return fmean(row["dice"] for row in rows if row["dice"] is not None)


def main(data: str, cases: str, *models: str) -> None:
    for model in models:
        fast = mean_dice(data, cases, model, ())
        print(f"{model}: {fast:.4f}", flush=True)
        for names in (*([name] for name in WITHOUT), list(WITHOUT)):
            change = mean_dice(data, cases, model, names) - fast
            verdict = "within" if abs(change) <= MOST_CHANGE else "BEYOND"
            print(f"  without {', '.join(names)}: {change:+.4f}, {verdict} {MOST_CHANGE}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
