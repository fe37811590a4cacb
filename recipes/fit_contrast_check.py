"""Fit the check for contrast agent in a T1, and print how it does in cross-validation.

    python recipes/fit_contrast_check.py HEADS BRAINS LOW_GRADE_HEADS

Validation cases are left out of the fit, and judged once by the finished check. Each training scan is also
used with thick slices, and with another gamma, blur and noise. It needs scikit-learn.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.spatial.tensors import resample
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.tasks.brain.contrast import (
    LIKELY_PLAIN,
    WEIGHTS_FILE,
    ContrastModel,
    features,
    has_enhancing_mass,
    plain_below,
)
from MultiModalSegLib.tasks.brain.extraction import brain_alone

LISTS = ("brain-validation.txt", "brain-lgg-validation.txt")
VALIDATION = {name for file in LISTS for name in Path(__file__).with_name(file).read_text().split()}
FOLDS = 8


@dataclass(frozen=True, eq=False)
class Sample:
    case: str
    group: str  # its data set, and how the scan was changed
    enhanced: bool
    features: np.ndarray
    plain_below: float


def thickened(scan: Volume, rng: np.random.Generator, slice_mm: float) -> Volume:
    grid = scan.grid.rescaled(np.where(np.arange(3) == rng.integers(3), slice_mm, scan.grid.spacing_zyx_mm))
    return Volume(
        resample(torch.from_numpy(scan.voxels_zyx.astype(np.float32)), scan.grid, grid).numpy(), grid
    )


def degraded(scan: Volume, rng: np.random.Generator) -> Volume:
    tissue = scan.voxels_zyx > 0
    voxels = (scan.voxels_zyx / np.median(scan.voxels_zyx[tissue])).astype(np.float32).clip(0)
    blur = rng.uniform(0, 0.8)
    voxels = ndimage.gaussian_filter(voxels ** rng.uniform(0.75, 1.35), (0, blur, blur), truncate=2.5)
    return Volume(
        (voxels + rng.uniform(0, 0.03) * rng.standard_normal(voxels.shape, np.float32)) * tissue, scan.grid
    )


def samples_in(folder: Path, rng: np.random.Generator) -> Iterator[Sample]:
    for case in find_cases(folder, builtin_task("brain")):
        for name in sorted(case.scans.keys() & {"t1", "t1ce"}):
            scan, brain = brain_alone(read_volume(case.scans[name]).upright())
            corners = brain.scan.grid.to_lps_mm(np.array([(0, 0, 0), brain.scan.grid.shape_zyx]))
            scan = scan.cropped(scan.grid.box_around(corners))
            variants = {"as given": scan}
            if case.name not in VALIDATION:
                variants["degraded"] = degraded(scan, rng)
                if scan.grid.spacing_zyx_mm.max() < 2:
                    variants["in 5 mm slices"] = thickened(scan, rng, 5)
                    variants["degraded, in 2 to 5 mm slices"] = degraded(
                        thickened(scan, rng, rng.uniform(2, 5)), rng
                    )
            for change, one in variants.items():
                yield Sample(
                    case.name,
                    f"{folder.name}, {change}",
                    name == "t1ce",
                    features(one, brain),
                    -np.inf if has_enhancing_mass(brain) else plain_below(one.grid),
                )


def fit(samples: Sequence[Sample]) -> ContrastModel:
    rows = np.array([sample.features for sample in samples], float)
    centre, deviation = rows.mean(axis=0), rows.std(axis=0) + 0.01
    fitted = LogisticRegression(C=0.2, max_iter=1000).fit(
        (rows - centre) / deviation, [s.enhanced for s in samples]
    )
    return ContrastModel(np.append(fitted.coef_[0], fitted.intercept_), centre, deviation)


def report(heading: str, judged: Sequence[tuple[Sample, float]]) -> None:
    tried = Counter((sample.group, sample.enhanced) for sample, _ in judged)
    refused = Counter((sample.group, sample.enhanced) for sample, odds in judged if odds < sample.plain_below)
    warned = Counter(
        (s.group, s.enhanced) for s, odds in judged if -np.inf < s.plain_below <= odds < LIKELY_PLAIN
    )
    for (group, enhanced), count in sorted(tried.items()):
        kind = "enhanced" if enhanced else "plain"
        print(f"{heading}, {group}: {refused[group, enhanced]} of {count} {kind} scans refused", end="")
        print(f", {warned[group, enhanced]} more warned of")


def main(*folders: Path) -> None:
    samples = [sample for folder in folders for sample in samples_in(folder, np.random.default_rng(0))]
    training = [sample for sample in samples if sample.case not in VALIDATION]
    patients = sorted({sample.case.split("_s")[0] for sample in training})
    judged = []
    for fold in range(FOLDS):
        test = [sample for sample in training if sample.case.split("_s")[0] in patients[fold::FOLDS]]
        model = fit([sample for sample in training if sample not in test])
        judged += [(sample, model.log_odds(sample.features)) for sample in test]
    report("Cross-validation", judged)
    model = fit(training)
    report("Validation", [(s, model.log_odds(s.features)) for s in samples if s.case in VALIDATION])
    write_json(WEIGHTS_FILE, {name: row.round(5).tolist() for name, row in asdict(model).items()})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) > 1 else sys.exit(__doc__)
