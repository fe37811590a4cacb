"""Fit the check for swapped sequences, and print how it does in cross-validation.

    python recipes/fit_sequence_check.py HEADS BRAINS LOW_GRADE_HEADS

Validation cases are left out. The brain is found as `segment` finds it, and each scan is also used with
thick slices and under a coil's gain.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.io.images import read_volume
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.spatial.resampling import resampled
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.tasks.brain.extraction import brain_alone
from MultiModalSegLib.tasks.brain.sequences import SEQUENCES, WEIGHTS_FILE, Classifier, features, mistaken

LISTS = ("brain-validation.txt", "brain-lgg-validation.txt")
VALIDATION = {name for file in LISTS for name in Path(__file__).with_name(file).read_text().split()}
FOLDS = 5
RIDGE = 0.5

Exams = dict[tuple[str, str], dict[str, np.ndarray]]  # features by case, change and sequence


def thickened(brain: MaskedScan) -> MaskedScan:
    grid = brain.scan.grid
    thick = resampled(brain.scan, grid.rescaled(grid.spacing_zyx_mm * (2.75, 1, 1)))
    return MaskedScan(resampled(thick, grid), brain.share)


def shaded(brain: MaskedScan, rng: np.random.Generator) -> MaskedScan:
    """The gain rises in a random direction, up to two and a half times across the brain."""
    direction = rng.standard_normal(3)
    along = np.tensordot(direction, np.indices(brain.mask.shape), 1)
    gain = rng.uniform(1.3, 2.5) ** ((along - along[brain.mask].mean()) / np.ptp(along[brain.mask]))
    return MaskedScan(Volume(brain.scan.voxels_zyx * gain.astype(np.float32), brain.scan.grid), brain.share)


def fit(exams: Exams) -> Classifier:
    rows = np.array([row for exam in exams.values() for row in exam.values()])
    truth = np.eye(len(SEQUENCES))[[SEQUENCES.index(name) for exam in exams.values() for name in exam]]
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    scaled = np.column_stack([(rows - mean) / deviation, np.ones(len(rows))])

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(scaled @ flat.reshape(len(SEQUENCES), -1).T, axis=1)
        gradient = ((np.exp(logs) - truth).T @ scaled).ravel() + 2 * RIDGE * flat
        return -(truth * logs).sum() + RIDGE * flat @ flat, gradient

    start = np.zeros(len(SEQUENCES) * scaled.shape[1])
    weights = minimize(cost, start, jac=True, method="L-BFGS-B").x.reshape(len(SEQUENCES), -1)
    slopes = weights[:, :-1] / deviation
    groups = [rows[column > 0] for column in truth.T]
    return Classifier(
        np.column_stack([slopes, weights[:, -1] - slopes @ mean]),
        np.array([group.mean(axis=0) for group in groups]),
        np.array([group.std(axis=0) + 0.01 for group in groups]),
    )


def cross_validate(exams: Exams) -> None:
    patients = sorted({name.split("_s")[0] for name, _ in exams})
    tried: Counter[str] = Counter()
    refused: Counter[str] = Counter()
    for fold in range(FOLDS):
        test = {key for key in exams if key[0].split("_s")[0] in patients[fold::FOLDS]}
        classifier = fit({key: exam for key, exam in exams.items() if key not in test})
        for key in test:
            scores = {name: classifier.log_probabilities(row) for name, row in exams[key].items()}
            trials = [("rightly given", scores), *(("one sequence alone", {n: s}) for n, s in scores.items())]
            trials += [
                ("one sequence alone, misnamed", {wrong: score})
                for name, score in scores.items()
                for wrong in SEQUENCES
                if wrong[:2] != name[:2]
            ]
            for one, other in (("t1", "t1ce"), ("t2", "flair"), ("t1", "flair")):
                if one in scores and other in scores:
                    trials.append(
                        (f"{one} and {other} swapped", scores | {one: scores[other], other: scores[one]})
                    )
            for kind, given in trials:
                tried[kind] += 1
                refused[kind] += bool(mistaken(given))
    for kind, count in sorted(tried.items()):
        print(f"{kind}: {refused[kind]} of {count} refused")


def main(*folders: Path) -> None:
    exams: Exams = defaultdict(dict)
    rng = np.random.default_rng(0)
    for case in (case for folder in folders for case in find_cases(folder, builtin_tasks()["brain"])):
        if case.name in VALIDATION:
            continue
        for name, path in case.scans.items():
            brain = brain_alone(read_volume(path).upright())[1]
            exams[case.name, "as given"][name] = features(brain)
            exams[case.name, "thick"][name] = features(thickened(brain))
            exams[case.name, "shaded"][name] = features(shaded(brain, rng))
    cross_validate(exams)
    write_json(WEIGHTS_FILE, {name: rows.round(4).tolist() for name, rows in vars(fit(exams)).items()})


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
