"""Timings, and how two sides' timings are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median
from typing import Literal


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_gb: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(median(values), min(values), max(values))


@dataclass(frozen=True)
class Target:
    """A speed-up is the peer's time over ours, a slowdown the inverse, an overhead ours less the peer's."""

    kind: Literal["speed-up", "slowdown", "overhead"] = "speed-up"
    bound: float | None = None
    memory_share: float | None = None  # our peak over the peer's, at most


@dataclass(frozen=True)
class Result:
    work: str
    ours: Sequence[Sample]
    peer: Sequence[Sample] = ()
    target: Target = Target()
    fault: str = ""

    @property
    def comparison(self) -> Spread | None:
        """Round by round; over all pairings where the peer ran fewer rounds."""
        if not self.peer:
            return None
        ours, peer = ([sample.seconds for sample in side] for side in (self.ours, self.peer))
        pairs = zip(ours, peer, strict=True) if len(ours) == len(peer) else product(ours, peer)
        kind = self.target.kind
        return Spread.of([{"speed-up": p / o, "slowdown": o / p, "overhead": o - p}[kind] for o, p in pairs])

    @property
    def met(self) -> bool | None:
        """Judged by the median; None without a target."""
        target, comparison = self.target, self.comparison
        if target.bound is None or comparison is None:
            return None
        if target.memory_share:
            ours, peer = peak_gb(self.ours), peak_gb(self.peer)
            if not (ours and peer and ours <= target.memory_share * peer):
                return False
        if target.kind == "speed-up":
            return comparison.median >= target.bound
        return (
            comparison.median <= target.bound
            if target.kind == "slowdown"
            else comparison.median < target.bound
        )


def peak_gb(samples: Sequence[Sample]) -> float | None:
    return max((sample.peak_gb for sample in samples if sample.peak_gb), default=None)
