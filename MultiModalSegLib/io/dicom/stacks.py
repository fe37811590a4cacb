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
from MultiModalSegLib.io.dicom.headers import pixel_digest, slices_in
from MultiModalSegLib.io.dicom.phases import Timeline, joined_in_time, split_in_time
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
    timelines = [one for stack in stacks for one in split_in_time(stack.acquisition, _by_place(stack))]
    return Index(tuple(_with_keys(joined_in_time(timelines))), tuple(unreadable))


def are_copies(one: Series, other: Series) -> bool:
    """Whether two series hold the same pixels at the same places, whatever their UIDs."""
    return (_places(one), len(one.phases)) == (_places(other), len(other.phases)) and all(
        a.frame == b.frame and pixel_digest(a.path) == pixel_digest(b.path)
        for a, b in zip(one.slices, other.slices, strict=False)
    )


def _without_copies(slices: Iterable[Slice]) -> list[Slice]:
    """A second export of a series may have new UIDs, so the pixels of slices at one place are compared."""
    alike = defaultdict(list)
    for one in sorted(slices, key=lambda one: len(one.path.parts)):  # a subfolder's is the copy
        alike[one.position_lps_mm, one.cosines, one.frame, one.timing].append(one)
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
    parallel = _by_orientation(part.slices[0] for part in parts)
    orientations = {one: index for index, group in enumerate(parallel) for one in group}
    for part in parts:
        about, first = part.acquisition, part.slices[0]
        geometry = about.shape_yx, orientations[first], *np.round(first.spacing_yx_mm, 3).tolist()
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
    # A cine's slice is taken again when the breath-hold has failed, so the later one joins the stack.
    for part in sorted(parts, key=lambda one: (round(_heights(one).min(), 1), -_retake(one))):
        words = part.acquisition.description
        likeliest_first = sorted(stacks, key=lambda stack: stack[-1].acquisition.description != words)
        if home := next((stack for stack in likeliest_first if _are_even([*stack, part], within_series)), []):
            home.append(part)
        else:
            stacks.append([part])
    return stacks


def _are_even(parts: Sequence[Series], within_series: bool) -> bool:
    """A gap parts two series. Within one, or between a cine's slices, it is a loss that must be noticed."""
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
    spans_gaps = within_series or all(map(_is_cine_slice, parts))
    multiples = np.rint(steps @ usual / length**2).clip(1, None if spans_gaps else 1)
    return bool(np.linalg.norm(steps - np.outer(multiples, usual), axis=1).max() < _OFF_STEP * length)


def _is_cine_slice(part: Series) -> bool:
    return len(part.slices) > 1 and len(_places(part)) == 1


def _retake(part: Series) -> int:
    number = part.acquisition.number
    return int(number) if number.isdecimal() and _is_cine_slice(part) else 0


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


def _places(series: Series) -> set[tuple[float, ...]]:
    return {one.place for one in series.slices}


def _by_orientation(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Scanners put a picture of the slices' layout into a series, at right angles to the rest."""
    groups: list[list[Slice]] = []
    for one in slices:
        group = next((g for g in groups if math.dist(g[0].cosines, one.cosines) < _SAME_COSINE), None)
        if group is None:
            groups.append(group := [])
        group.append(one)
    return groups


def _by_place(stack: Series) -> list[list[Slice]]:
    normal, places = _normal(stack.slices[0]), defaultdict(list)
    for one in sorted(stack.slices, key=lambda one: float(normal @ one.position_lps_mm)):
        places[one.place].append(one)
    return list(places.values())


def _with_keys(timelines: Sequence[Timeline]) -> Iterator[Series]:
    """A few slices that share their number with a volume, such as a picture of its layout, are dropped."""
    numbered = defaultdict(list)
    for timeline in sorted(timelines, key=lambda one: one[0].acquisition.echo_ms):
        for series in timeline:
            about = series.acquisition
            numbered[about.patient, about.study, about.number or "0"].append(series)
    keys, shares = {}, {}
    for (*_, number), parts in sorted(numbered.items(), key=lambda item: (len(item[0][2]), item[0][2])):
        whole = [part for part in parts if len(part.slices) >= FEWEST_SLICES] or parts[:1]
        lettered = (number + letter * size for size in count(1) for letter in ascii_lowercase)
        for part in whole:
            keys[part], shares[part] = next(lettered) if len(whole) > 1 else number, len(whole)
    by_first = {timeline[0]: timeline for timeline in timelines}
    for first, key in keys.items():
        phases = tuple(replace(one, key=keys.get(one, key)) for one in by_first.get(first, ()))
        if len(phases) == 1:
            yield phases[0]
        elif phases:
            numbers = {one.key.rstrip(ascii_lowercase) for one in phases}
            fills_its_number = len(numbers) == 1 and shares[first] <= len(phases)
            name = numbers.pop() if fills_its_number else f"{key}-{phases[-1].key}"
            yield Series(first.acquisition, first.slices, name, phases=phases)
