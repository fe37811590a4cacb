"""Sends requests, one at a time, to a worker that stays up between them."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import slicer

from MultiModalSegLib.cli.requests import MEASURES_ONLY, Request
from MultiModalSegLib.messages import FAULT, InputError, Note
from MultiModalSegLib.schema import parse

from .. import locations, timers
from . import interpreter, packages
from .process import WorkerProcess

_POLL_MS = 40


@dataclass(frozen=True)
class Outcome:
    """How a job ended: with the request's result as `value`, or with `errors`."""

    value: Any = None
    notices: tuple[Note, ...] = ()
    errors: tuple[Note, ...] = ()

    @staticmethod
    def of_fault(cause: str, remedy: str = "") -> "Outcome":
        return Outcome(errors=(Note(cause, remedy, FAULT, level="error"),))

    @property
    def is_fault(self) -> bool:
        """Whether it failed, and not for bad input."""
        return any(note.code == FAULT for note in self.errors)


CANCELLED = Outcome(errors=(Note("Cancelled.", code=FAULT),))


@dataclass(frozen=True)
class Job:
    request: Request
    on_end: Callable[[Outcome], None]
    on_progress: Callable[[str, float], None] | None = None
    on_notice: Callable[[Note], None] | None = None


class Worker:
    def __init__(
        self, other_python: Callable[[], str] = interpreter.other_python, measures_only: bool = False
    ) -> None:
        self._arguments = [MEASURES_ONLY] if measures_only else []
        self._other_python = other_python
        self._process: WorkerProcess | None = None
        self._job: Job | None = None
        self._number = 0
        self._notices: list[Note] = []
        self._may_resend = False
        self._timer = timers.repeating(self._poll, _POLL_MS)
        slicer.app.connect("aboutToQuit()", self.stop)

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def needs_packages(self) -> bool:
        return not self._other_python() and bool(packages.missing_requirements())

    def warm_up(self) -> None:
        """Start early, to hide the import of torch. Any trouble is reported when a job is submitted."""
        if not self.busy and not self.needs_packages():
            try:
                self._start()
            except InputError as error:
                logging.debug("MultiModalSeg worker not started: %s", error)

    def submit(self, job: Job) -> None:
        if self.busy:
            raise InputError("MultiModalSeg is still working. Wait for it to finish, or cancel it.")
        earlier = self._process
        self._send(job)
        self._job, self._notices, self._may_resend = job, [], self._process is earlier
        self._timer.start()

    def wait(self) -> None:
        """Return when the job has ended. For scripts; Slicer keeps drawing meanwhile."""
        while self.busy:
            slicer.app.processEvents()
            time.sleep(0.02)

    def stop(self) -> None:
        """End the process, and with it any job."""
        self._discard_process()
        self._end(CANCELLED)

    def _start(self) -> WorkerProcess:
        python = interpreter.find_interpreter(self._other_python())
        if self._process and (
            self._process.exit_code() is not None or self._process.python != python.executable
        ):
            self._discard_process()
        if self._process is None:
            try:
                self._process = WorkerProcess(
                    python.executable, python.environment, locations.LIBRARY.parent, self._arguments
                )
            except OSError as error:
                raise InputError(f"Could not start {python.executable}: {error.strerror}.") from error
        return self._process

    def _send(self, job: Job) -> None:
        self._number += 1
        self._start().send({"job": self._number, "kind": type(job.request).__name__, "request": job.request})

    def _discard_process(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None

    def _poll(self) -> None:
        process = self._process
        if process is None:
            return
        # Asked before reading, so that the last words of a process that has just ended are not missed.
        exit_code = process.exit_code()
        number = self._number
        for event in process.read_events():
            if self._job and event.get("job") == self._number:
                self._may_resend = False
                self._handle(self._job, event)
        if self._job and exit_code is not None and number == self._number:
            self._handle_exit(self._job, process, exit_code)

    def _handle(self, job: Job, event: dict[str, Any]) -> None:
        kind = event["event"]
        if kind == "progress" and job.on_progress:
            job.on_progress(event["stage"], event["fraction"])
        elif kind == "notice":
            self._notices.append(parse(Note, event["note"], "The worker's notice"))
            if job.on_notice:
                job.on_notice(self._notices[-1])
        elif kind == "result":
            self._end(self._result(job.request, event["value"]))
        elif kind == "error":
            self._end(Outcome(errors=parse(tuple[Note, ...], event["notes"], "The worker's error")))

    def _result(self, request: Request, value: Any) -> Outcome:
        try:
            result = parse(resolve_name(request.result), value, "The worker's result")
        except Exception as error:  # the job must end, or the panel would wait for ever
            logging.exception("MultiModalSeg could not read the worker's result.")
            return Outcome.of_fault(f"The worker's result could not be read ({error}).")
        return Outcome(result, tuple(self._notices))

    def _handle_exit(self, job: Job, process: WorkerProcess, exit_code: int) -> None:
        log = process.log_tail()
        self._discard_process()
        if exit_code == 0 and self._may_resend:
            # The idle worker was already leaving when the job was sent.
            self._may_resend = False
            try:
                self._send(job)
            except InputError as error:
                self._end(Outcome(errors=error.notes))
            return
        logging.error("The MultiModalSeg worker ended with code %s.\n%s", exit_code, log)
        self._end(Outcome.of_fault(_explain_exit(process.python, exit_code, log)))

    def _end(self, outcome: Outcome) -> None:
        job, self._job = self._job, None
        self._timer.stop()
        if job:
            job.on_end(outcome)


def _explain_exit(python: str, exit_code: int, log: str) -> str:
    last_line = log.splitlines()[-1] if log else ""
    if "ModuleNotFoundError" in last_line or "ImportError" in last_line:
        return (
            f"{python} lacks a package ({last_line}). It must be Python 3.11 or later. Install the packages "
            f'with: "{python}" -m pip install -r "{locations.REQUIREMENTS}"'
        )
    return (
        f"The computation stopped unexpectedly (exit code {exit_code}). The usual cause is too little "
        f"memory: close other programs and try again. {last_line}"
    ).strip()
