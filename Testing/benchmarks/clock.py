"""Timing work inside a process."""

import time
from collections.abc import Callable

import torch


def mean_seconds(work: Callable[[], object], device: str = "cpu", warm_ups: int = 0, runs: int = 1) -> float:
    """A GPU's queue is emptied before each reading of the clock."""

    def now() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    for _ in range(warm_ups):
        work()
    started = now()
    for _ in range(runs):
        work()
    return (now() - started) / runs
