"""Keeping a run's status file and clock up to date, and listening for requests to stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import psutil

from MultiModalSegLib.messages import InputError, Note, unworded
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.training.runs.folder import has_checkpoints
from MultiModalSegLib.training.runs.status import STATUS_FILE, STOP_FILE, Status, read_status

_STATUS_SECONDS = 1
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Supervisor(Reporter):
    """Passes everything on to the caller's reporter. Only the leading process `writes` the status file."""

    def __init__(
        self, folder: Path, minutes: float | None, seconds_before: float, caller: Reporter, writes: bool
    ) -> None:
        self._folder, self._minutes, self._caller, self._writes = folder, minutes, caller, writes
        earlier = read_status(folder)
        if earlier and earlier.state == "failed" and not has_checkpoints(folder):
            earlier = None  # bad input was refused before the run began
        self._zero = time.monotonic() - seconds_before - (earlier.seconds if earlier else 0)
        self._status = Status()
        self._pace_from: tuple[float, float] | None = None  # seconds and fraction
        self._signalled = False

    @property
    def seconds(self) -> float:
        """The time spent on the run, including that before it was resumed."""
        return time.monotonic() - self._zero

    def progress(self, stage: str, fraction: float) -> None:
        # A resumed run leaps to where it was, which says nothing of its pace.
        if self._pace_from is None or fraction - self._status.fraction > 0.02:
            self._pace_from = (self.seconds, fraction)
        self._status = replace(self._status, stage=stage, fraction=fraction)
        self._caller.progress(stage, fraction)

    def notice(self, note: Note) -> None:
        self._status = replace(self._status, notices=(*self._status.notices, note.text(unworded)))
        self._caller.notice(note)

    def stop_requested(self) -> bool:
        return self._signalled or self._caller.stop_requested() or (self._folder / STOP_FILE).exists()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Keep the status file up to date during the block, and record how it ended."""
        self._forget_old_stop()
        ended = threading.Event()
        writer = threading.Thread(target=self._keep_writing, args=(ended,), daemon=True)
        writer.start()
        try:
            with self._catching_signals():
                yield
            self._status = replace(self._status, state="finished")
        except KeyboardInterrupt:
            self._status = replace(self._status, state="stopped")
            self._caller.notice(Note("Stopped. The same command resumes the run."))
            raise
        except BaseException as error:
            message = error.text(unworded) if isinstance(error, InputError) else repr(error)
            self._status = replace(self._status, state="failed", message=message)
            raise
        finally:
            ended.set()
            writer.join()
            if self._writes:
                (self._folder / STOP_FILE).unlink(missing_ok=True)
            self._write()

    def _forget_old_stop(self) -> None:
        """Delete a stop file from an earlier run. One made while this process was starting still counts."""
        with suppress(OSError):
            if (self._folder / STOP_FILE).stat().st_mtime < psutil.Process().create_time():
                (self._folder / STOP_FILE).unlink()

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        earlier = {number: signal.signal(number, self._on_signal) for number in _SIGNALS}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, _frame: object) -> None:
        """A second Ctrl-C does not wait. SIGTERM may come twice, from both SLURM and torchrun."""
        if self._signalled and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signalled = True

    def _keep_writing(self, ended: threading.Event) -> None:
        self._write()
        while not ended.wait(_STATUS_SECONDS):
            self._write()

    def _write(self) -> None:
        if self._writes:
            left = self._estimate() if self._status.state == "running" else None
            status = replace(self._status, seconds=self.seconds, seconds_left=left, updated=time.time())
            with suppress(InputError):  # a full disk is left for the next checkpoint to report
                write_json(self._folder / STATUS_FILE, asdict(status))

    def _estimate(self) -> float | None:
        estimates = [max(self._minutes * 60 - self.seconds, 0)] if self._minutes else []
        fraction = self._status.fraction
        if self._pace_from and fraction > self._pace_from[1] and self.seconds > self._pace_from[0] + 5:
            seconds, start = self._pace_from
            estimates.append((self.seconds - seconds) * (1 - fraction) / (fraction - start))
        return min(estimates, default=None)
