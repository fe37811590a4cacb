"""Drawing the next batch while a GPU works on this one."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from MultiModalSegLib.training.batches import Batch


class BatchesAhead:
    """On a CPU nothing is `overlapped`, as the step needs every core."""

    def __init__(self, draw: Callable[[int], Batch], overlapped: bool) -> None:
        self._draw = draw
        self._pool = ThreadPoolExecutor(1) if overlapped else None
        self._started: dict[int, Future[Batch]] = {}

    def take(self, step: int) -> Batch:
        batch = self._started[step].result() if step in self._started else self._draw(step)
        self._started = {step + 1: self._pool.submit(self._draw, step + 1)} if self._pool else {}
        return batch

    def discard(self) -> None:
        """Before the examples change."""
        for future in self._started.values():
            future.result()
        self._started = {}
