"""Work that is done once for an exam, however many models or clicks ask for it."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Volume

T = TypeVar("T")

_MOST_RETAINED_BYTES = 2**29


Savings = dict[Hashable, float]  # the seconds that each reused step took when it ran


@dataclass
class _Retained:
    wanted: bool = False
    exam: Exam | None = None


_steps: WeakKeyDictionary[Exam, dict[Hashable, tuple[Any, float]]] = WeakKeyDictionary()
_savings: list[Savings] = []
_retained = _Retained()


def once(exam: Exam, key: Hashable, work: Callable[[], T]) -> T:
    """The result lasts as long as the exam. It must not be changed, nor refer to that exam."""
    steps = _steps.setdefault(exam, {})
    reused = key in steps
    if not reused:
        started = time.perf_counter()
        steps[key] = work(), time.perf_counter() - started
    for savings in _savings:
        savings.setdefault(key, steps[key][1] * reused)
    return steps[key][0]


@contextmanager
def counting_savings() -> Iterator[Savings]:
    """So that a comparison can charge each model for the steps that it took over from another."""
    _savings.append({})
    try:
        yield _savings[-1]
    finally:
        _savings.pop()


def retain_last_exam() -> None:
    """For a process that serves one click after another."""
    _retained.wanted = True


def recognise(exam: Exam) -> None:
    """Let the exam take over the work on the last one, if it is the same under whatever file names."""
    last, _retained.exam = _retained.exam, None
    if last and _same_exam(exam, last):
        _steps[exam] = _steps.get(last, {})
    size = sum(scan.voxels_zyx.nbytes for scan in exam.scans.values())
    if _retained.wanted and size <= _MOST_RETAINED_BYTES:
        _retained.exam = exam


def _same_exam(one: Exam, other: Exam) -> bool:
    def settings(exam: Exam) -> object:
        region = None if exam.region_lps_mm is None else exam.region_lps_mm.tolist()
        return list(exam.scans), exam.trusted, exam.notes, region, exam.grid.zyx_to_lps.tolist()

    return settings(one) == settings(other) and all(
        map(_same_volume, (one.brain_mask, *one.scans.values()), (other.brain_mask, *other.scans.values()))
    )


def _same_volume(one: Volume | None, other: Volume | None) -> bool:
    if one is None or other is None:
        return one is other
    return np.array_equal(one.grid.zyx_to_lps, other.grid.zyx_to_lps) and np.array_equal(
        one.voxels_zyx, other.voxels_zyx
    )
