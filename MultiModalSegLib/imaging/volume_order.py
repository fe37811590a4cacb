"""Telling the order of the four brain sequences in a 4D file from their tissue contrasts."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from MultiModalSegLib.imaging.coarse_brain import Brain
from MultiModalSegLib.imaging.sequences import SEQUENCES, bundled_classifier, features
from MultiModalSegLib.imaging.skull import has_skull
from MultiModalSegLib.imaging.volume import Volume

_SURE_LOG_ODDS = 5.0  # over the next likeliest order


def order_by_contrast(volumes: Sequence[Volume]) -> tuple[str, ...]:
    """Empty unless sure. The classifier knows only brains without a skull."""
    scans = [volume.upright() for volume in volumes]
    if len(scans) != len(SEQUENCES) or any(map(has_skull, scans)):
        return ()
    brains = [Brain.of_stripped(scan) for scan in scans]
    if not all(brain.deeper_than(3).any() for brain in brains):
        return ()
    scores = np.array([bundled_classifier().log_probabilities(features(brain)) for brain in brains])
    rows = range(len(scans))
    *_, (runner_up, _), (best, order) = sorted((scores[rows, one].sum(), one) for one in permutations(rows))
    sure = best - runner_up > _SURE_LOG_ODDS and order == tuple(scores.argmax(axis=1))
    return tuple(SEQUENCES[index] for index in order) if sure else ()
