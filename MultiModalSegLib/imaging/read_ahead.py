"""Reading the next case while this one is worked on."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from MultiModalSegLib.imaging.case import Case
from MultiModalSegLib.imaging.exam import Exam
from MultiModalSegLib.imaging.exam_files import read_exam
from MultiModalSegLib.imaging.tasks import Task


class ReadAhead:
    """Starts on the first case at once. DICOM waits for its turn, as pydicom holds the interpreter's lock."""

    def __init__(self, cases: Iterable[Case], task: Task) -> None:
        self._waiting, self._task = iter(cases), task
        self._pool = ThreadPoolExecutor(1)
        self._started = self._start_next()

    def __enter__(self) -> "ReadAhead":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def take(self, case: Case) -> Exam:
        """Call it for each of the cases, in their order."""
        started, self._started = self._started, self._start_next()
        return started.result() if started else read_exam(case, self._task)

    def _start_next(self) -> Future[Exam] | None:
        case = next(self._waiting, None)
        return self._pool.submit(read_exam, case, self._task) if case and not case.series else None
