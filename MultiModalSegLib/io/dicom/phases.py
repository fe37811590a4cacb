"""Telling the phases of a stack apart, within one series or across several, and ordering them by time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from MultiModalSegLib.data.series import FEWEST_SLICES, Acquisition, Series, Slice

Timeline = list[Series]  # the phases of one stack in order of time, or a volume that was taken once
_FEWEST_COUNTED = 5  # fewer passes that only a counter orders are more likely repeats, or stages of contrast
_SHORTEST_SYSTOLE_MS = 100


@dataclass(frozen=True)
class _Clock:
    title: str
    read: Callable[[Slice], float]
    fewest: int = 2  # phases, before they are taken for one scan over time
    least_span: float = 0  # across series; scans that are gated to one moment differ by less

    def of(self, series: Series) -> float:
        return median(map(self.read, series.slices))


_ACQUISITION = _Clock("acquisition", lambda one: one.timing.acquisition, _FEWEST_COUNTED)
_CLOCKS = (  # the surest first
    _Clock("cardiac phase", lambda one: one.timing.percent),
    _Clock("time point", lambda one: one.timing.position),
    _Clock("trigger time", lambda one: one.timing.trigger_ms, least_span=_SHORTEST_SYSTOLE_MS),
    _Clock("cardiac phase", lambda one: one.timing.percent_in_words, fewest=3),
    _ACQUISITION,
)
_COUNTERS = (
    _Clock("image", lambda one: one.timing.instance, _FEWEST_COUNTED),
    _Clock("frame", lambda one: one.frame + 1, _FEWEST_COUNTED),
)


def split_in_time(acquisition: Acquisition, places: Sequence[Sequence[Slice]]) -> list[Timeline]:
    """Where every place is imaged equally often, make one volume for each time, if a tag orders them."""
    times = max(map(len, places))
    for clock in (*_CLOCKS, *_COUNTERS) if times > 1 else ():
        is_one_scan = times >= clock.fewest
        tells_apart = all(len(set(map(clock.read, place))) == times for place in places)
        if tells_apart and (is_one_scan or clock is _ACQUISITION):
            # Each slice of a cine has its own heartbeat, so phases are matched by rank and not by time.
            ranks = zip(*(sorted(place, key=clock.read) for place in places), strict=True)
            phases = _titled([Series(acquisition, own) for own in ranks], clock)
            return [phases] if is_one_scan else [[phase] for phase in phases]
    return [[Series(acquisition, tuple(one for place in places for one in place))]]


def joined_in_time(timelines: Iterable[Timeline]) -> list[Timeline]:
    """Join the volumes that were stored as a series for each phase."""
    joined, alike = [], defaultdict(list)
    for timeline in timelines:
        first = timeline[0]
        if first.phase or len(first.slices) < FEWEST_SLICES:
            joined.append(timeline)
        else:
            alike[_all_but_time(first)].append(first)
    for volumes in alike.values():
        phases = _in_order(volumes)
        joined += [phases] if phases else [[one] for one in volumes]
    return joined


def _all_but_time(series: Series) -> object:
    about = series.acquisition
    words = re.sub(r"[\d\W_]+", "", about.description)
    geometry = tuple((one.place, one.spacing_yx_mm) for one in series.slices)
    return replace(about, series_uid="", number="", description=words), about.with_contrast, geometry


def _in_order(volumes: Sequence[Series]) -> Timeline:
    """Empty unless a tag, or the numbers of many series, put the volumes in an order."""
    for clock in _CLOCKS:
        ordered = sorted(volumes, key=clock.of)
        times = list(map(clock.of, ordered))
        if len(times) >= clock.fewest and _rises(times) and times[-1] - times[0] >= clock.least_span:
            return _titled(ordered, clock)
    numbered = {int(one.acquisition.number): one for one in volumes if one.acquisition.number.isdecimal()}
    if len(numbered) == len(volumes) >= _FEWEST_COUNTED:
        return _titled([numbered[number] for number in sorted(numbered)], None)
    return []


def _rises(times: Sequence[float]) -> bool:
    return all(earlier < later for earlier, later in pairwise(times))


def _titled(phases: Sequence[Series], clock: _Clock | None) -> Timeline:
    return [
        replace(
            one,
            phase=f"{clock.title} {clock.read(one.slices[0]):g}" if clock else f"phase {number}",
            turn=(number, len(phases)),
        )
        for number, one in enumerate(phases, 1)
    ]
