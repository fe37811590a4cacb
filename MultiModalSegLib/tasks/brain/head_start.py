"""What the intake and the measures will ask of a stripped exam, worked out while torch loads."""

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.intensities import is_ct
from MultiModalSegLib.measures.midline import midline_of_scan
from MultiModalSegLib.spatial.masked_scan import MaskedScan
from MultiModalSegLib.tasks.brain.sequences import features
from MultiModalSegLib.tasks.brain.skull import SMALLEST_BRAIN_ML, has_skull


def look_at_scans(exam: Exam) -> None:
    """Each of these functions keeps its result for as long as the scan lives."""
    stripped = [scan for scan in exam.scans.values() if not has_skull(scan) and not is_ct(scan)]
    for brain in map(MaskedScan.of_foreground, stripped):
        if brain.ml >= SMALLEST_BRAIN_ML and not exam.trusted:
            features(brain)
    if len(stripped) == len(exam.scans) and exam.on_one_grid:
        midline_of_scan(exam.first)
