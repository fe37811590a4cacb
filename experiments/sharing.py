"""Letting several processes work on one output folder: each job goes to the first that reaches it."""

import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.progress import Reporter


class Log(Reporter):
    """Plain lines that name their job, so that processes can share a terminal or a file."""

    def __init__(self, job: str) -> None:
        self._job, self._tenths = job, -1

    def progress(self, stage: str, fraction: float) -> None:
        if int(10 * fraction) > self._tenths:
            self._tenths = int(10 * fraction)
            self.notice(Note(f"{fraction:.0%} {stage}"))

    def notice(self, note: Note) -> None:
        print(f"{self._job}: {note}", file=sys.stderr, flush=True)


def attempt(folder: Path, job: str, work: Callable[[Reporter], None]) -> bool:
    """Does the work unless another process is at it. False if it failed, which need not stop other jobs."""
    log, lock = Log(f"{folder.name}/{job}"), FileLock(folder / ".locks" / job)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.notice(Note("Another process has this job."))
        return True
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Choose another place.") from error
    try:
        work(log)
    except InputError as error:
        log.notice(Note(f"Error: {error}"))
        return False
    finally:
        lock.release()
    return True
