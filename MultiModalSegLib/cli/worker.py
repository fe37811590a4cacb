"""The process that Slicer's panels and the headless script send their jobs to.

Each line on standard input is a job: {"job": 1, "arguments": [...], "cwd": optional}, with the arguments of
the command line. Each line on standard output is an event, in ASCII: "ready" once, then for each job any
number of "progress" and "notice", and one "result" or "error". The worker leaves when idle, and at once when
its input closes, so it cannot outlive its parent.
"""

import io
import json
import os
import queue
import sys
import threading
import traceback
from contextlib import chdir, redirect_stdout, suppress
from importlib import import_module
from typing import Any, TextIO

from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.cli.text import BAD_INPUT, CommandResult, as_flag
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.process import claim_process, collector_paused, use_huge_pages
from MultiModalSegLib.progress import Reporter

_IDLE_SECONDS = 600
_FAULT = 1


class _Events(Reporter):
    def __init__(self, stream: TextIO, job: Any = None) -> None:
        self._stream, self._job = stream, job

    def emit(self, event: str, **fields: Any) -> None:
        print(
            json.dumps({"event": event, "job": self._job, **fields}, default=str),
            file=self._stream,
            flush=True,
        )

    def progress(self, stage: str, fraction: float) -> None:
        self.emit("progress", stage=stage, fraction=round(fraction, 4))

    def notice(self, note: Note) -> None:
        self.emit("notice", message=note.text(as_flag))


def main() -> None:
    stream = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # whatever a library prints must not land among the events
    _Events(stream).emit("ready", pid=os.getpid())
    jobs: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    claim_process()
    use_huge_pages()
    # While the user is still choosing; a job that needs the imports reports their fault.
    with suppress(ImportError), collector_paused():
        import_module("MultiModalSegLib.workflows.segment")
        if jobs.empty():  # a job loads torch itself, while it reads its scans
            import_module("MultiModalSegLib.workflows.segment_case")
    with suppress(queue.Empty):
        while True:
            request = json.loads(jobs.get(timeout=_IDLE_SECONDS))
            _serve(request, _Events(stream, request.get("job")))
    os._exit(0)


def _listen(jobs: queue.Queue[bytes]) -> None:
    # On Windows, loading a DLL hangs while another thread waits on standard input, so listen on a copy.
    with os.fdopen(os.dup(0), "rb") as requests, open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        for line in filter(bytes.strip, requests):
            jobs.put(line)
    os._exit(0)


def _serve(request: dict[str, Any], events: _Events) -> None:
    printed = io.StringIO()
    try:
        with chdir(request.get("cwd") or "."), redirect_stdout(printed):
            outcome = run_command(request["arguments"], events)
    except SystemExit:  # after --help or --version
        outcome = CommandResult(printed.getvalue().rstrip())
    except InputError as error:
        return events.emit("error", exit_code=BAD_INPUT, message=error.text(as_flag))
    except ImportError as error:
        message = (
            f"The Python at {sys.executable} lacks a package ({error}). Install it, or choose another Python."
        )
        return events.emit("error", exit_code=_FAULT, message=message)
    except Exception as error:
        traceback.print_exc()
        message = f"Something went wrong in MultiModalSeg ({type(error).__name__}: {error})."
        return events.emit("error", exit_code=_FAULT, message=message)
    events.emit("result", exit_code=outcome.exit_code, text=outcome.text, value=outcome.value)


if __name__ == "__main__":
    main()
