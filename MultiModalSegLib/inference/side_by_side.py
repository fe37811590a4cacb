"""Small jobs on a CPU, several at a time. One small network keeps several cores far from busy."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

A = TypeVar("A")
R = TypeVar("R")
_MOST_AT_ONCE = 4


def side_by_side(work: Callable[[A], R], jobs: Iterable[A]) -> Generator[R, None, None]:
    """As `map`, with torch's threads shared out among the jobs. Only those at work are held in memory."""
    threads = torch.get_num_threads()
    at_once = min(threads, _MOST_AT_ONCE)
    if at_once == 1:
        yield from map(work, jobs)
        return
    running: deque[Future[R]] = deque()
    try:
        with ThreadPoolExecutor(at_once, "", torch.set_num_threads, (threads // at_once,)) as pool:
            for job in jobs:
                running.append(pool.submit(work, job))
                if len(running) > at_once:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    finally:
        torch.set_num_threads(threads)
