"""Reading the next case while this one is worked on."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from MultiModalSegLib.imaging.case import Case
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.exam_files import read_exam
from MultiModalSegLib.imaging.quiet import libraries_heard
from MultiModalSegLib.imaging.tasks import Task
from MultiModalSegLib.loading import is_own_process


class ReadAhead(ExitStack):
    """Starts on the first case at once. DICOM waits for its turn, as pydicom holds the interpreter's lock."""

    def __init__(self, cases: Sequence[Case], task: Task) -> None:
        super().__init__()
        if len(cases) > 1 and not is_own_process():  # the caller may write to standard error meanwhile
            self.enter_context(libraries_heard())
        self._waiting, self._task = iter(cases), task
        self._pool = self.enter_context(ThreadPoolExecutor(1))
        self._started = [self._start_next()]

    def take(self, case: Case) -> Exam:
        """Call it for each of the cases, in their order."""
        self._started.append(self._start_next())
        return self._started.pop(0)() or read_exam(case, self._task)

    def _start_next(self) -> Callable[[], Exam | None]:
        case = next(self._waiting, None)
        return (
            self._pool.submit(read_exam, case, self._task).result
            if case and not case.series
            else lambda: None
        )
