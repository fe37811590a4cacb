"""Which brain sequence a DICOM series is."""

from MultiModalSegLib.data.declaration import builtin_task, declaration_of
from MultiModalSegLib.data.series import Acquisition
from MultiModalSegLib.datasets.names import contrast_in, recognise_input, words_in

_OTHER = "other"
_VAGUE = {"pd", "fa", "md", "ct", "pet", "trace"}  # "PD+T2" holds a T2, and "FA" may be the flip angle
_STATED_WEIGHTING = {"T1": "t1", "T2": "t2", "FLUID_ATTENUATED": "flair"}


def name_series(about: Acquisition) -> str | None:
    """Go by the description, which says what was meant, and else by the timing."""
    brain = builtin_task("brain")
    others = set(declaration_of(brain).name_words["other"]) - _VAGUE
    if about.modality != "MR" or others.intersection(words_in(about.description, brain)):
        return _OTHER
    named, timed = recognise_input(about.description, brain), _weighting(about)
    if named == "t2" and (timed == "flair" or "GR" in about.technique or "EP" in about.technique):
        return "flair" if timed == "flair" else _OTHER  # a gradient echo that is called T2 shows T2*
    if named == "t2" and 0 < about.echo_ms < 45:
        return _OTHER  # the proton-density half of a double echo
    if named == "flair" and timed == "t1":
        named = "t1"
    if (named or timed) != "t1":
        return named or timed or (_OTHER if _is_timed_otherwise(about) else None)
    stated = contrast_in(about.description, brain)
    return "t1ce" if (about.with_contrast if stated is None else stated) else "t1"


def _is_timed_otherwise(about: Acquisition) -> bool:
    """Echo-planar, T2* and proton-density scans."""
    if "GR" in about.technique:
        return about.echo_ms >= 10
    return "EP" in about.technique or (
        0 < about.echo_ms < 45 and about.repetition_ms > 1500 and not about.inversion_ms
    )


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
