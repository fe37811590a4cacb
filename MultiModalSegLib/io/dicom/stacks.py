"""Sorting the slices of unsorted DICOM files into volumes. Their positions count for more than their tags."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from MultiModalSegLib.data.series import FEWEST_SLICES, Acquisition, Series, Slice
from MultiModalSegLib.io.dicom.headers import PHASE_TAGS, pixel_digest, slices_in
from MultiModalSegLib.messages import InputError

_SAME_COSINE = 1e-3
_OFF_STEP = 0.05  # of the slice spacing
_STEEPEST_TILT_COSINE = 0.8


@dataclass(frozen=True)
class Index:
    series: tuple[Series, ...]
    damaged: tuple[Path, ...]


def index_of(files: Iterable[Path]) -> Index:
    groups: dict[Acquisition, list[Slice]] = defaultdict(list)
    unreadable = []
    for path in files:
        try:
            for acquisition, one in slices_in(path):
                groups[acquisition].append(one)
        except InputError:
            unreadable.append(path)
    parts = [
        Series(acquisition, tuple(parallel))
        for acquisition, slices in groups.items()
        for parallel in _by_orientation(_without_copies(slices))
    ]
    stacks = _joined(_joined(parts, within_series=True), within_series=False)
    volumes = [series for stack in stacks for series in _by_phase(stack.acquisition, stack.slices)]
    return Index(tuple(_with_keys(volumes)), tuple(unreadable))


def are_copies(one: Series, other: Series) -> bool:
    """Whether two series hold the same pixels at the same places, whatever their UIDs."""
    return _places(one) == _places(other) and all(
        a.frame == b.frame and pixel_digest(a.path) == pixel_digest(b.path)
        for a, b in zip(one.slices, other.slices, strict=False)
    )


def _without_copies(slices: Iterable[Slice]) -> list[Slice]:
    """A second export of a series may have new UIDs, so the pixels of slices at one place are compared."""
    alike = defaultdict(list)
    for one in sorted(slices, key=lambda one: len(one.path.parts)):  # a subfolder's is the copy
        alike[one.position_lps_mm, one.cosines, one.frame, one.phase].append(one)
    kept: list[Slice] = []
    for same in alike.values():
        if len(same) == 1 or (same[0].uid and all(one.uid == same[0].uid for one in same)):
            kept.append(same[0])
        else:
            kept += {pixel_digest(one.path): one for one in reversed(same)}.values()
    return kept


def _joined(parts: Sequence[Series], within_series: bool) -> list[Series]:
    """Join the parts that form one even stack. Each takes the tags of its largest part."""
    alike = defaultdict(list)
    for part in parts:
        about, first = part.acquisition, part.slices[0]
        geometry = about.shape_yx, *np.round([*first.cosines, *first.spacing_yx_mm], 3).tolist()
        family = about.series_uid if within_series else about.echo_ms
        alike[about.patient, about.modality, family, geometry].append(part)
    stacks = []
    for group in alike.values():
        for stack in _even_stacks(group, within_series):
            largest = max(stack, key=lambda part: len(part.slices))
            stacks.append(replace(largest, slices=tuple(one for part in stack for one in part.slices)))
    return stacks


def _even_stacks(parts: list[Series], within_series: bool) -> list[list[Series]]:
    if len(parts) == 1 or _are_even(parts, within_series):
        return [parts]
    stacks: list[list[Series]] = []
    for part in sorted(parts, key=lambda one: _heights(one).min()):
        words = part.acquisition.description
        likeliest_first = sorted(stacks, key=lambda stack: stack[-1].acquisition.description != words)
        if home := next((stack for stack in likeliest_first if _are_even([*stack, part], within_series)), []):
            home.append(part)
        else:
            stacks.append([part])
    return stacks


def _are_even(parts: Sequence[Series], within_series: bool) -> bool:
    """Within a series a gap means missing slices, which must be noticed; between series it parts them."""
    own_places = [_places(part) for part in parts]
    places = np.array(list(set().union(*own_places)))
    if len(places) < sum(map(len, own_places)) or not (within_series or _may_be_one_scan(parts)):
        return False
    normal = _normal(parts[0].slices[0])
    steps = np.diff(places[np.argsort(places @ normal)], axis=0)
    usual = steps[np.argsort(steps @ normal)[(len(steps) - 1) // 2]]
    length = np.linalg.norm(usual)
    if usual @ normal < _STEEPEST_TILT_COSINE * length:
        return False
    multiples = np.rint(steps @ usual / length**2).clip(1, None if within_series else 1)
    return bool(np.linalg.norm(steps - np.outer(multiples, usual), axis=1).max() < _OFF_STEP * length)


def _may_be_one_scan(parts: Sequence[Series]) -> bool:
    """Two whole scans can lie half a slice apart by chance, and two visits' scans can lie end to end."""
    if len({part.acquisition.study for part in parts}) > 1:
        return len({path.parent for part in parts for path in part.files}) == 1
    whole = [part for part in parts if len(_places(part)) >= FEWEST_SLICES]
    spans = sorted((heights.min(), heights.max()) for heights in map(_heights, whole))
    interleaved = any(above[0] < below[1] for below, above in pairwise(spans))
    return not interleaved or len({part.acquisition.number for part in whole}) == 1


def _normal(one: Slice) -> np.ndarray:
    return np.cross(one.cosines[:3], one.cosines[3:])


def _heights(series: Series) -> np.ndarray:
    return np.array([one.position_lps_mm for one in series.slices]) @ _normal(series.slices[0])


def _place(one: Slice) -> tuple[float, ...]:
    return tuple(round(mm, 2) for mm in one.position_lps_mm)


def _places(series: Series) -> set[tuple[float, ...]]:
    return set(map(_place, series.slices))


def _by_orientation(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Scanners put a picture of the slices' layout into a series, at right angles to the rest."""
    groups: list[list[Slice]] = []
    for one in slices:
        group = next((g for g in groups if math.dist(g[0].cosines, one.cosines) < _SAME_COSINE), None)
        if group is None:
            groups.append(group := [])
        group.append(one)
    return groups


def _by_phase(acquisition: Acquisition, slices: Sequence[Slice]) -> list[Series]:
    """Where every place is imaged equally often, make one volume for each time, if a tag orders them."""
    normal = _normal(slices[0])
    slices = sorted(slices, key=lambda one: float(normal @ one.position_lps_mm))
    places = defaultdict(list)
    for one in slices:
        places[_place(one)].append(one)
    times = max(map(len, places.values()))
    for index, title in enumerate(PHASE_TAGS.values()):
        timed = [{one.phase[index]: one for one in place} for place in places.values()]
        if times > 1 and all(len(place) == times for place in timed):
            # Each slice of a cine has its own heartbeat, so phases are matched by rank and not by time.
            phases = zip(*([place[time] for time in sorted(place)] for place in timed), strict=True)
            return [Series(acquisition, own, phase=f"{title} {own[0].phase[index]:g}") for own in phases]
    return [Series(acquisition, tuple(slices))]


def _with_keys(volumes: Iterable[Series]) -> Iterator[Series]:
    numbered = defaultdict(list)
    for series in volumes:
        about = series.acquisition
        numbered[about.patient, about.study, about.number or "0"].append(series)
    for (*_, number), parts in sorted(numbered.items(), key=lambda item: (len(item[0][2]), item[0][2])):
        whole = [part for part in parts if len(part.slices) >= FEWEST_SLICES] or parts[:1]
        keyed = sorted(whole, key=lambda one: one.acquisition.echo_ms)
        keys = (number + letter * size for size in count(1) for letter in ascii_lowercase)
        keyed = [replace(part, key=next(keys) if len(keyed) > 1 else number) for part in keyed]
        for part in keyed:
            phases = tuple(one for one in keyed if part.phase and one.phase and _are_one_stack(one, part))
            yield replace(part, phases=phases)


def _are_one_stack(one: Series, other: Series) -> bool:
    parallel = math.dist(one.slices[0].cosines, other.slices[0].cosines) < _SAME_COSINE
    return parallel and one.acquisition == other.acquisition
