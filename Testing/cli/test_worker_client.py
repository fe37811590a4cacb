"""The panels' side of the worker's pipes. It needs no Slicer, so it can be tried on every platform."""

import os
import sys
import time
from pathlib import Path

import pytest

import MultiModalSegLib
from MultiModalSegLib.cli.requests import CommandRequest

pytestmark = [
    pytest.mark.platform,
    pytest.mark.skipif(not hasattr(os, "set_blocking"), reason="Windows has it from Slicer's Python 3.12 on"),
]

ROOT = Path(MultiModalSegLib.__file__).parent.parent


def test_the_client_never_waits_and_ends_its_worker(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "MultiModalSeg")
    from MultiModalSegUI.runtime.process import WorkerProcess

    worker, events = WorkerProcess(sys.executable, os.environ, ROOT), []
    try:
        request = CommandRequest(("--version",), ROOT)
        filling = "ü" * 50_000  # more than a pipe holds
        worker.send({"job": 1, "kind": "CommandRequest", "request": request, "filling": filling})
        while not any(event["event"] in ("result", "error") for event in events):
            assert worker.exit_code() is None, worker.log_tail()
            events += worker.read_events()
            time.sleep(0.01)
        assert events[-1]["value"]["text"] == MultiModalSegLib.__version__
        assert worker.read_events() == []
    finally:
        worker.kill()
    assert worker.exit_code() is not None
