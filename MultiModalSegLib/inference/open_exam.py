"""An exam with the work that was done on it, kept for the next model or click."""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Volume

T = TypeVar("T")
_MOST_KEPT_BYTES = 2**29


class OpenExam:
    """Holds the registered scans with their transforms, the scaled scans and the models' probabilities."""

    def __init__(
        self, exam: Exam, keeps_probabilities: bool = False, first_phase: "OpenExam | None" = None
    ) -> None:
        self._first_phase = first_phase
        self.exam, self.keeps_probabilities = exam, keeps_probabilities
        self._steps: dict[Hashable, tuple[object, Any, float]] = {}  # variant, result, seconds
        self._reused_seconds: dict[Hashable, float] = {}

    def once(self, step: Hashable, work: Callable[[], T], variant: object = None) -> T:
        """Return a step's kept result, or do the work. Only one variant is kept; never change it."""
        kept = self._steps.get(step)  # read once, since phases may run side by side
        if kept and kept[0] == variant:
            self._reused_seconds.setdefault(step, kept[2])
        else:
            started = time.perf_counter()
            self._steps[step] = kept = variant, work(), time.perf_counter() - started
            self._reused_seconds[step] = 0
        return kept[1]

    def once_for_all_phases(self, step: Hashable, work: Callable[[], T], variant: object = None) -> T:
        return (self._first_phase or self).once(step, work, variant)

    def take_reused_seconds(self) -> float:
        """What the steps that were reused since the last call once took, for timing models fairly."""
        seconds, self._reused_seconds = sum(self._reused_seconds.values()), {}
        return seconds


class LastExam:
    """Keeps one exam open, for a program that serves one click after another."""

    def __init__(self) -> None:
        self._kept: OpenExam | None = None

    def open(self, exam: Exam) -> OpenExam:
        """The last exam is reopened if it has the same scans, under whatever file names."""
        opened = self._kept if self._kept and _same_exam(exam, self._kept.exam) else OpenExam(exam)
        opened.exam = replace(opened.exam, sources=exam.sources, phases=exam.phases)
        opened.keeps_probabilities = (
            sum(scan.voxels_zyx.nbytes for scan in exam.scans.values()) <= _MOST_KEPT_BYTES
        )
        self._kept = opened if opened.keeps_probabilities else None
        return opened


def _same_exam(one: Exam, other: Exam) -> bool:
    def settings(exam: Exam) -> object:
        return (
            list(exam.scans),
            exam.trusted,
            exam.notes,
            exam.date,
            bool(exam.phases),
            exam.grid.zyx_to_lps.tolist(),
        )

    return settings(one) == settings(other) and all(
        map(_same_volume, (one.mask, *one.scans.values()), (other.mask, *other.scans.values()))
    )


def _same_volume(one: Volume | None, other: Volume | None) -> bool:
    if one is None or other is None:
        return one is other
    same_place = np.array_equal(one.grid.zyx_to_lps, other.grid.zyx_to_lps)
    return same_place and np.array_equal(one.voxels_zyx, other.voxels_zyx)
