"""Running work in a fresh process.

A child's peak memory starts from its parent's, so the parent must never import torch or read a scan. It names
such work as "module.function" in this package instead.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.results import Sample

ROOT = Path(__file__).resolve().parents[2]


def python(arguments: Sequence[object], environment: Mapping[str, str]) -> tuple[Sample, str]:
    """The time and peak memory of the whole process, and what it printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.perf_counter()
        process = _start(arguments, environment, log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        printed = log.read().strip()
    if process.returncode:
        command = " ".join(map(str, arguments))
        raise RuntimeError(f"{command} ended with code {process.returncode}.\n{printed[-3000:]}")
    return Sample(seconds, usage.ru_maxrss * 1024 / 1e9), printed


@contextmanager
def in_background(arguments: Sequence[object], environment: Mapping[str, str]) -> Iterator[subprocess.Popen]:
    with _start(arguments, environment, subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def _start(arguments: Sequence[object], environment: Mapping[str, str], log: Any) -> subprocess.Popen:
    search_path = os.pathsep.join([str(ROOT), str(ROOT / "Testing")])
    variables = {**os.environ, "PYTHONPATH": search_path, **environment}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, env=variables, stdout=log, stderr=log)


def call(function: str, arguments: Sequence[object], environment: Mapping[str, str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps(arguments))
        python(["-m", "benchmarks.processes", function, exchange], environment)
        return pickle.loads(exchange.read_bytes())


def _serve(function: str, exchange: Path) -> None:
    module, name = function.split(".")
    work = getattr(import_module(f"benchmarks.{module}"), name)
    exchange.write_bytes(pickle.dumps(work(*pickle.loads(exchange.read_bytes()))))


if __name__ == "__main__":
    _serve(sys.argv[1], Path(sys.argv[2]))
