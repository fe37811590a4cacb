"""Telling which MR sequence a brain scan is from its tissue contrasts, to catch swapped inputs.

A logistic regression over intensity quantiles at three depths; recipes/fit_sequence_check.py fits it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from MultiModalSegLib.data.once_per_scan import once_per_scan
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.storage import read_json
from MultiModalSegLib.tasks.brain.skull import has_skull

SEQUENCES = ("t1", "t1ce", "t2", "flair")
WEIGHTS_FILE = Path(__file__).with_suffix(".json")
_PERCENTILES = (0.5, 2, 10, 25, 50, 75, 90, 98, 99.5, 99.9)
_SWAP_LOG_ODDS = 3.0
_WRONG_KIND_LOG_ODDS = 4.0
_UNFAMILIAR = 2.8  # standard deviations from the nearest sequence, as a root mean square over the features
_MOST_DEVIATIONS = 3.0  # in any one feature, for a typical scan; noise and subtractions lie further out
_SURE_PROBABILITY = 0.99
_ALIKE = {"t1": "t1ce", "t1ce": "t1"}  # one scan alone shows too little difference to refuse it on
_SURE_LOG_ODDS = 5.0  # over the next likeliest order


@once_per_scan
def features(brain: MaskedScan) -> np.ndarray:
    """Describe the tissue contrasts in a way that no gain or offset of the intensities changes."""
    voxels, deep = brain.scan.voxels_zyx, brain.deeper_than(11)
    low, middle, high = np.percentile(voxels[brain.inner][::3], (25, 50, 75))
    spread = (high - low) or 1
    regions = (
        brain.deeper_than(1) & ~brain.deeper_than(3),
        brain.inner & ~deep,
        deep if deep.any() else brain.inner,
    )
    found = [(np.percentile(voxels[region][::2], _PERCENTILES) - middle) / spread for region in regions]
    for region in regions[1:]:  # vessels are bright specks after contrast, and sulci dark ones in T1
        detail = np.percentile(brain.detail[region][::2], _PERCENTILES)
        found.append(detail / ((detail[5] - detail[3]) or 1))
    return np.arcsinh(np.concatenate(found))


@dataclass(frozen=True, eq=False)
class Classifier:
    """Each array has a row for each of SEQUENCES."""

    weights: np.ndarray  # for each feature, then the bias
    centres: np.ndarray
    deviations: np.ndarray

    def log_probabilities(self, found: np.ndarray) -> np.ndarray:
        """Equal for all sequences where a scan is unlike any that the check was fitted on."""
        distances = np.sqrt(np.square((found - self.centres) / self.deviations).mean(axis=1))
        logits = self.weights[:, :-1] @ found + self.weights[:, -1]
        logs, nearest = log_softmax(logits * (distances.min() < _UNFAMILIAR)), distances.argmin()
        # The regression is too sure of an odd scan, so it cannot rule out the sequence that is most like it.
        logs[nearest] = max(logs[nearest], -_WRONG_KIND_LOG_ODDS)
        return logs

    def beyond_doubt(self, found: np.ndarray) -> str | None:
        """The sequence, with t1 for t1ce too, if the scan is typical of it. Other kinds of scan are not."""
        probabilities = np.exp(self.log_probabilities(found))
        name = SEQUENCES[probabilities.argmax()]
        rows = [SEQUENCES.index(alike) for alike in {name, _ALIKE.get(name, name)}]
        typical = np.abs((found - self.centres) / self.deviations)[rows].max(axis=1).min() < _MOST_DEVIATIONS
        sure = typical and probabilities[rows].sum() > _SURE_PROBABILITY * probabilities.sum()
        return SEQUENCES[min(rows)] if sure else None


@cache
def bundled_classifier() -> Classifier:
    return Classifier(**{name: np.array(rows) for name, rows in read_json(WEIGHTS_FILE).items()})


def mistaken(scores: Mapping[str, np.ndarray]) -> dict[str, str]:
    """What each wrongly given input looks like, from the `log_probabilities` of each."""

    def likelihood(names: tuple[str, ...]) -> float:
        return sum(score[SEQUENCES.index(name)] for score, name in zip(scores.values(), names, strict=True))

    given = tuple(scores)
    best = max(permutations(given), key=likelihood)
    if likelihood(best) - likelihood(given) > _SWAP_LOG_ODDS:
        return {name: seen for name, seen in zip(given, best, strict=True) if name != seen}
    return {
        name: SEQUENCES[score.argmax()]
        for name, score in scores.items()
        if max(score[SEQUENCES.index(alike)] for alike in (name, _ALIKE.get(name, name)))
        < -_WRONG_KIND_LOG_ODDS
    }


def order_by_contrast(volumes: Sequence[Volume]) -> tuple[str, ...]:
    """Return each volume's sequence, or nothing if there is a doubt or a skull."""
    scans = [volume.upright() for volume in volumes]
    if len(scans) != len(SEQUENCES) or any(map(has_skull, scans)):
        return ()
    brains = [MaskedScan.of_foreground(scan) for scan in scans]
    if not all(brain.deeper_than(3).any() for brain in brains):
        return ()
    scores = np.array([bundled_classifier().log_probabilities(features(brain)) for brain in brains])
    rows = range(len(scans))
    *_, (runner_up, _), (best, order) = sorted((scores[rows, one].sum(), one) for one in permutations(rows))
    sure = best - runner_up > _SURE_LOG_ODDS and order == tuple(scores.argmax(axis=1))
    return tuple(SEQUENCES[index] for index in order) if sure else ()
