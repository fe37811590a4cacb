"""Telling which sequence a scan is from its pixels, and refusing scans that are given as another."""

from collections.abc import Mapping

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.inference.side_by_side import side_by_side
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.tasks.brain import contrast
from MultiModalSegLib.tasks.brain.extraction import brain_alone
from MultiModalSegLib.tasks.brain.sequences import SEQUENCES, bundled_classifier, features, mistaken
from MultiModalSegLib.tasks.brain.skull import SMALLEST_BRAIN_ML

_SURE_CONTRAST_LOG_ODDS = 3.5
_WIDEST_PIXEL_MM = 1.3  # diffusion and perfusion scans can look like T2 or FLAIR, but are coarser


def check_sequences(exam: Exam, brains: Mapping[str, MaskedScan]) -> list[Note]:
    """Refuse scans that are not what they are given as. Returns a warning if the contrast is in doubt."""
    if exam.trusted:
        return []
    judged = {
        name: brain for name, brain in brains.items() if name in SEQUENCES and brain.ml >= SMALLEST_BRAIN_ML
    }
    found = side_by_side(features, judged.values())
    scores = dict(zip(judged, map(bundled_classifier().log_probabilities, found), strict=True))
    if wrong := mistaken(scores):
        causes = "; ".join(
            f"{exam.sources[name]} is given as {name} but looks like {seen}" for name, seen in wrong.items()
        )
        remedy = "Swap them." if len(wrong) > 1 else "Give it as what it is."
        exam.refuse(f"{causes}.", remedy, code="wrong-sequence", name=next(iter(wrong)))
    if "t1ce" not in judged or contrast.has_enhancing_mass(judged["t1ce"]):
        return []
    scan, source = exam.scans["t1ce"], exam.sources["t1ce"]
    odds = contrast.log_odds(scan, judged["t1ce"])
    if odds < contrast.plain_below(scan.grid):
        cause = f"{source} is given as t1ce, but its vessels and sinuses show no contrast agent."
        remedy = "Give it as t1, or give the scan that was made after contrast."
        exam.refuse(cause, remedy, code="no-contrast", name="t1ce")
    if odds >= contrast.LIKELY_PLAIN:
        return []
    cause = "The vessels in t1ce show little contrast agent, so enhancing tumour may not show."
    return [Note(cause, "Check that it was made after contrast.", "faint-contrast", "ET", level="warning")]


def contrast_score(scan: Volume) -> float:
    """The log odds that an upright T1 is enhanced; 0 where no brain is found."""
    try:
        return contrast.log_odds(*brain_alone(scan, trusted=False))
    except InputError:
        return 0.0


def identify_scan(scan: Volume, others: Mapping[str, Volume]) -> str | None:
    """The sequence that an upright scan is beyond doubt, unless one of the `others` is that already."""
    if sorted(scan.grid.spacing_zyx_mm)[1] > _WIDEST_PIXEL_MM:
        return None
    try:
        scan, brain = brain_alone(scan, trusted=False)
    except InputError:
        return None
    name = bundled_classifier().beyond_doubt(features(brain)) if brain.ml >= SMALLEST_BRAIN_ML else None
    if name == "t1":
        odds = contrast.log_odds(scan, brain)
        name = None if abs(odds) < _SURE_CONTRAST_LOG_ODDS else "t1ce" if odds > 0 else "t1"
    return None if name in others else name
