"""Which series of a cardiac MR study to take."""

import math
import re

import numpy as np

from MultiModalSegLib.data.series import FEWEST_SLICES, Series

_SHORT_AXIS = re.compile(r"(?<![a-z])(sax?|sx|ka)(?![a-z])|short.?ax|kurz|petit.?axe|eje.?corto", re.I)
_OTHER_VIEW = re.compile(
    r"(?<![a-z\d])[234][-_ ]?(ch|cv|c(?![a-z])|k[ab])|(?<![a-z])([hv]la|lax|[lr]vot)(?![a-z])|long.?ax", re.I
)
_NO_CINE = re.compile(r"perf|molli|map|flow|(?<![a-z])(tag|grid)", re.I)
_TOWARDS_APEX_LPS = np.array([0.65, -0.6, -0.47])  # left, forward and down
_MOST_DEGREES_OFF = 40  # the nearest of the body's own axes is 49 degrees off
_THICKEST_3D_MM = 4.5
_LONGEST_BEAT_MS = 2500  # some scanners time the passes of a contrast study by the same tag


def rank_series(series: Series) -> int:
    """A short-axis cine comes first, then a 3D scan, any other cine stack, and a still short-axis stack."""
    about, first = series.acquisition, series.slices[0]
    if about.modality != "MR":
        return 0
    is_named = bool(_SHORT_AXIS.search(about.description))
    if _OTHER_VIEW.search(about.description) and not is_named:
        return -1
    is_short_axis, is_cine = is_named or _faces_apex(series), _is_cine(series)
    if is_cine and is_short_axis:
        return 4
    length_mm = math.dist(first.position_lps_mm, series.slices[-1].position_lps_mm)
    if length_mm <= _THICKEST_3D_MM * (len(series.slices) - 1):
        return 3
    return 2 if is_cine else int(is_short_axis)


def is_beating_stack(series: Series) -> bool:
    """The tags of a cardiac study's series, a cine's too, are often those of a T1 or a T2."""
    if not _is_cine(series) or len(series.slices) < FEWEST_SLICES:
        return False
    last = series.phases[-1].slices[0].timing
    return bool(last.percent) or 0 < last.trigger_ms < _LONGEST_BEAT_MS or _faces_apex(series)


def _is_cine(series: Series) -> bool:
    return bool(series.phases) and not _NO_CINE.search(series.acquisition.description)


def _faces_apex(series: Series) -> bool:
    cosines = series.slices[0].cosines
    cosine = abs(np.cross(cosines[:3], cosines[3:]) @ _TOWARDS_APEX_LPS)
    return bool(cosine > math.cos(math.radians(_MOST_DEGREES_OFF)))
