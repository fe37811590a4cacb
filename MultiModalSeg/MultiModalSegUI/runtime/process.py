"""One worker process and its pipes. Nothing here waits for it, so Slicer's event loop keeps running."""

import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from MultiModalSegLib.schema import to_json

_LOG_TAIL_BYTES = 4000


def detached(environment: Mapping[str, str], library_parent: Path) -> dict[str, Any]:
    """Popen's options for a Python that finds the library, with no window and none of Slicer's signals."""
    search_path = [str(library_parent), *filter(None, [environment.get("PYTHONPATH")])]
    return {
        "cwd": library_parent,
        "env": {**environment, "PYTHONPATH": os.pathsep.join(search_path)},
        "start_new_session": True,
        "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0),
    }


class WorkerProcess:
    """Uses non-blocking pipes, because Python threads stall while Slicer's event loop idles."""

    def __init__(
        self, python: str, environment: Mapping[str, str], library_parent: Path, arguments: Sequence[str] = ()
    ) -> None:
        self.python = python
        self._received = b""
        self._unsent = b""
        # A file, unlike a pipe, cannot fill up and stall a worker that nobody is listening to.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [python, "-m", "MultiModalSegLib.cli.worker", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=0,
                **detached(environment, library_parent),
            )
        except OSError:
            self._log.close()
            raise
        assert self._process.stdin is not None and self._process.stdout is not None
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        os.set_blocking(self._stdin.fileno(), False)
        os.set_blocking(self._stdout.fileno(), False)

    @property
    def pid(self) -> int:
        return self._process.pid

    def exit_code(self) -> int | None:
        return self._process.poll()

    def send(self, request: Mapping[str, Any]) -> None:
        self._unsent += to_json(request).encode("ascii") + b"\n"
        self._flush()

    def read_events(self) -> list[dict[str, Any]]:
        self._flush()
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(self._stdout.fileno(), 1 << 16):
                self._received += chunk
        *lines, self._received = self._received.split(b"\n")
        return [event for event in map(_parse, lines) if event is not None]

    def log_tail(self) -> str:
        """The end of what the process wrote to its standard error. Call it once the process has ended."""
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(0, size - _LOG_TAIL_BYTES))
        return self._log.read().decode("utf-8", errors="replace").strip()

    def kill(self) -> None:
        """End the whole tree: `PythonSlicer` is a launcher, whose child would outlive it."""
        if self.exit_code() is None:
            if sys.platform == "win32":
                command = ["taskkill", "/T", "/F", "/PID", str(self.pid)]
                subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
                self._process.kill()  # should taskkill fail, a launcher's child leaves when its input closes
            else:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout=2)
        for stream in (self._stdin, self._stdout, self._log):
            stream.close()

    def _flush(self) -> None:
        # A full pipe takes the rest later; a broken one shows up as the process' exit code.
        with contextlib.suppress(OSError):
            if self._unsent:
                self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent) :]


def _parse(line: bytes) -> dict[str, Any] | None:
    """Launchers and start-up hooks may print lines of their own, in any encoding."""
    with contextlib.suppress(ValueError):
        event = json.loads(line)
        if isinstance(event, dict) and "event" in event:
            return event
    logging.debug("MultiModalSeg worker: %s", line.decode("utf-8", errors="replace"))
    return None
