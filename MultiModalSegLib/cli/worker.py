"""The process that Slicer's panels and the headless script send their jobs to.

Each line on standard input is {"job": 1, "kind": "SegmentRequest", "request": {...}}. Each line on standard
output is an event, in ASCII: "ready" once, then for each job any number of "progress" and "notice", and one
"result" or "error". The worker leaves when idle, and at once when its input closes, so it cannot outlive
its parent.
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

import MultiModalSegLib
from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.cli.commands.train import check_command
from MultiModalSegLib.cli.requests import (
    MEASURES_ONLY,
    REQUESTS,
    AddCaseRequest,
    AddModelRequest,
    CheckRequest,
    ClickRequest,
    CommandRequest,
    CompareRequest,
    DownloadTermsRequest,
    ExportRequest,
    FollowRequest,
    MeasureRequest,
    OpenCorrectionRequest,
    RemoveModelRequest,
    Request,
    SegmentRequest,
)
from MultiModalSegLib.cli.text import CommandResult
from MultiModalSegLib.inference.open_exam import LastExam
from MultiModalSegLib.messages import FAULT, Note, notes_of
from MultiModalSegLib.process import claim_process, collector_paused, tune_libraries
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.schema import parse, to_json
from MultiModalSegLib.workflows.downloads import download_terms
from MultiModalSegLib.workflows.models import add_model, remove_model

_IDLE_SECONDS = 600


class _Events(Reporter):
    def __init__(self, stream: TextIO, job: Any = None) -> None:
        self._stream, self._job = stream, job

    def emit(self, event: str, **fields: Any) -> None:
        print(to_json({"event": event, "job": self._job, **fields}), file=self._stream, flush=True)

    def progress(self, stage: str, fraction: float) -> None:
        self.emit("progress", stage=stage, fraction=round(fraction, 4))

    def notice(self, note: Note) -> None:
        self.emit("notice", note=note)


def main() -> None:
    stream = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # whatever a library prints must not land among the events
    _Events(stream).emit("ready", pid=os.getpid())
    jobs: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    claim_process()
    tune_libraries()
    measures_only = MEASURES_ONLY in sys.argv
    # While the user is still choosing; a job that needs the imports reports their fault.
    with suppress(ImportError), collector_paused():
        import_module(f"MultiModalSegLib.workflows.{'measure' if measures_only else 'segment'}")
        if jobs.empty() and not measures_only:  # a job loads torch itself, while it reads its scans
            import_module("MultiModalSegLib.workflows.segment_case")
    last_exam = LastExam()
    with suppress(queue.Empty):
        while True:
            job = json.loads(jobs.get(timeout=None if measures_only else _IDLE_SECONDS))
            _serve(job, _Events(stream, job["job"]), last_exam)
    os._exit(0)


def _listen(jobs: queue.Queue[bytes]) -> None:
    # On Windows, loading a DLL hangs while another thread waits on standard input, so listen on a copy.
    with os.fdopen(os.dup(0), "rb") as requests, open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        for line in filter(bytes.strip, requests):
            jobs.put(line)
    os._exit(0)


def _serve(job: dict[str, Any], events: _Events, last_exam: LastExam) -> None:
    try:
        request = parse(REQUESTS[job["kind"]], job["request"], job["kind"])
        events.emit("result", value=_answer(request, events, last_exam))
    except Exception as error:
        notes = notes_of(error)
        if notes[0].code == FAULT:
            traceback.print_exc()
        events.emit("error", notes=notes)


def _answer(request: Request, reporter: Reporter, last_exam: LastExam) -> object:
    given: dict[str, Any] = vars(request) | {"reporter": reporter}
    match request:
        case SegmentRequest():
            return MultiModalSegLib.segment(**given, keep=False, last_exam=last_exam).without_labels()
        case MeasureRequest():
            return MultiModalSegLib.measure(**given)
        case OpenCorrectionRequest():
            return import_module("MultiModalSegLib.workflows.clicks").open_correction(**given)
        case ClickRequest():
            return import_module("MultiModalSegLib.workflows.clicks").apply_click(**given)
        case ExportRequest():
            return MultiModalSegLib.export(**given)
        case FollowRequest():
            return MultiModalSegLib.follow(**given)
        case CompareRequest():
            cohort, scans = given.pop("cohort"), given.pop("scans")
            return MultiModalSegLib.compare(cohort or scans, **given, report=bool(cohort))
        case CheckRequest():
            return check_command(given.pop("datasets"), given.pop("output"), given).value
        case AddCaseRequest():
            return import_module("MultiModalSegLib.workflows.add_case").add_case(**given)
        case DownloadTermsRequest():
            return download_terms(request.name)
        case AddModelRequest():
            return add_model(**given).name
        case RemoveModelRequest():
            return remove_model(request.name)
    assert isinstance(request, CommandRequest)
    with chdir(request.folder), redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        return run_command(request.arguments, reporter)
    return CommandResult(printed.getvalue().rstrip())  # after --help or --version


if __name__ == "__main__":
    main()
