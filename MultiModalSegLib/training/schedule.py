"""Fitting a fold's schedule into the time that is left for it."""

from dataclasses import dataclass

_LEAST_SHARE = 0.5  # of the fold's time that goes to steps, however much work follows them


@dataclass(frozen=True)
class Allowance:
    seconds: float  # from now
    steps_after: float = 0.0  # the scoring that must fit in too, as a number of steps that take as long


class Schedule:
    """Spreads the rest of a run, from `done` on, over an allowance."""

    def __init__(self, done: float, allowance: Allowance | None) -> None:
        self._from, self._allowance = done, allowance
        self._fastest_step = float("inf")

    def done_by_time(self, elapsed: float, step_seconds: float) -> float:
        if self._allowance is None:
            return 0.0
        self._fastest_step = min(self._fastest_step, step_seconds)
        seconds = self._allowance.seconds
        usable = max(seconds - self._allowance.steps_after * self._fastest_step, _LEAST_SHARE * seconds, 1e-6)
        return self._from + (1 - self._from) * elapsed / usable
