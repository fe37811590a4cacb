"""Reading the next case while this one is worked on."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.reading import read_exam
from MultiModalSegLib.io.quiet import libraries_heard
from MultiModalSegLib.process import is_own_process


class ReadAhead(ExitStack):
    """Starts on the first case at once. DICOM waits for its turn, as pydicom holds the interpreter's lock.

    `head_start` gets each exam that was read ahead. `take` does not wait for it, and its errors are dropped.
    """

    def __init__(
        self, cases: Sequence[Case], task: Task, head_start: Callable[[Exam], None] | None = None
    ) -> None:
        super().__init__()
        if len(cases) > 1 and not is_own_process():  # the caller may write to standard error meanwhile
            self.enter_context(libraries_heard())
        self._waiting, self._task, self._head_start = iter(cases), task, head_start
        self._pool = self.enter_context(ThreadPoolExecutor(1))
        self._started: dict[str, Future[Exam]] = {}  # by the case's name
        self._next: Case | None = None
        self._start_next()

    def take(self, case: Case) -> Exam:
        """Cases are taken in their order, and any may be skipped."""
        own = [self._started.pop(case.name)] if case.name in self._started else []
        self._started.clear()
        while self._next is not None and self._next.name != case.name:
            self._next = next(self._waiting, None)
        self._start_next()
        # A name for the future would tie a refused case's scans into a cycle with the traceback.
        return own.pop().result() if own else read_exam(case, self._task, over_phases=True)

    def _start_next(self) -> None:
        self._next = case = next(self._waiting, None)
        if case and not case.series and not case.settle:
            self._started[case.name] = read = self._pool.submit(read_exam, case, self._task, over_phases=True)
            if head_start := self._head_start:
                self._pool.submit(lambda: read.exception() or head_start(read.result()))
