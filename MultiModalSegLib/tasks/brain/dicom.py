"""Which brain sequence a DICOM series is."""

import re

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.series import Acquisition
from MultiModalSegLib.datasets.names import recognise_input

_OTHER_BRAIN_SEQUENCE = re.compile(
    r"(?<![a-z])(adc|dwi|dti|diff|swi|swan|tof|mra|mrv|perf|perfusion|pwi|dsc|dce|asl|bold|fmri|ep2d|ha?emo"
    r"|ciss|fiesta|stir)(?![a-z])",
    re.IGNORECASE,
)


_STATED_WEIGHTING = {"T1": "t1", "T2": "t2", "FLUID_ATTENUATED": "flair"}


def name_series(about: Acquisition) -> str | None:
    """Go by the description, which says what was meant, and else by the timing."""
    if about.modality != "MR" or _OTHER_BRAIN_SEQUENCE.search(about.description):
        return None
    brain = builtin_task("brain")
    named, timed = recognise_input(about.description, brain), _weighting(about)
    if named == "t2" and (timed == "flair" or "GR" in about.technique or "EP" in about.technique):
        return "flair" if timed == "flair" else None  # a gradient echo that is called T2 shows T2*
    if named == "t2" and 0 < about.echo_ms < 45:
        return None  # the proton-density half of a double echo
    if named == "flair" and timed == "t1":
        named = "t1"
    if (named or timed) != "t1":
        return named or timed
    words = re.sub("flair", "", about.description, flags=re.IGNORECASE)
    return recognise_input(f"t1 {words} x gd" if about.with_contrast else f"t1 {words}", brain)


def _weighting(about: Acquisition) -> str | None:
    echo, repetition, inversion = about.echo_ms, about.repetition_ms, about.inversion_ms
    if "EP" in about.technique:
        return None
    if echo >= 60 and inversion >= 1500:
        return "flair"
    if stated := next(
        (_STATED_WEIGHTING[word] for word in about.technique if word in _STATED_WEIGHTING), None
    ):
        return stated
    if echo >= 60 and repetition >= 1500 and inversion <= 0:
        return "t2"
    shortest_t2_echo = 10 if "GR" in about.technique else 30
    return (
        "t1" if 0 < echo < shortest_t2_echo and (0 < repetition <= 1000 or 400 <= inversion <= 1500) else None
    )
