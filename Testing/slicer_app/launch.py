"""Starts Slicer on a list of checks, and collects their verdicts. Needs only the standard library."""

import json
import os
import signal
import subprocess
import tempfile
import time
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path

SLICER = "MULTIMODALSEG_SLICER"
OTHER_PYTHON = "MULTIMODALSEG_OTHER_PYTHON"
ROOT = Path(__file__).resolve().parents[2]
LIMIT_S = 900  # for one check; it only stops a hang


class SlicerRun:
    """`checks` are names such as "slicer_app.check_compare:check_plots", and each gets the `arguments`."""

    def __init__(self, checks, folder, environment, extension=True, arguments=()):
        self.checks, self._folder = list(checks), Path(folder)
        for name in ("home", "temporary"):
            (self._folder / name).mkdir(parents=True)
        order = {"checks": self.checks, "arguments": [str(argument) for argument in arguments]}
        (self._folder / "order.json").write_text(json.dumps(order))
        command = [environment[SLICER], "--no-splash", "--disable-settings", "--ignore-slicerrc"]
        if extension:
            command += ["--additional-module-path", ROOT / "MultiModalSeg"]
        command += ["--python-script", Path(__file__).with_name("inside.py"), self._folder]
        with (self._folder / "slicer.log").open("wb") as log:
            self._process = subprocess.Popen(
                command,
                env=_private(environment, self._folder),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def alive(self):
        return self._process.poll() is None

    def has_verdict(self, check):
        return verdict_file(self._folder, self.checks.index(check)).exists()

    def failure_of(self, check):
        """Waits for the check to end. The text is empty if it passed."""
        deadline = time.monotonic() + LIMIT_S
        while self.alive and not self.has_verdict(check) and time.monotonic() < deadline:
            time.sleep(0.1)
        if self.has_verdict(check):
            return verdict_file(self._folder, self.checks.index(check)).read_text(encoding="utf-8")
        cause = f"hung for {LIMIT_S} s" if self.alive else f"ended with code {self._process.returncode}"
        self.stop(patience_s=0)
        log = (self._folder / "slicer.log").read_text(encoding="utf-8", errors="replace")
        return f"Slicer {cause}. The end of its output:\n{log[-4000:]}"

    def stop(self, patience_s=20):
        """The whole process group goes, since the executable is a launcher above the application."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience_s if self.has_verdict(self.checks[-1]) else 0)
        if self.alive:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def printed_by(function, *arguments):
    """What a function writes, in a new Slicer, into the file that is its last argument."""
    with tempfile.TemporaryDirectory() as name:
        output = Path(name, "output.txt")
        run = SlicerRun([function], Path(name, "run"), os.environ, arguments=[*arguments, output])
        try:
            if failure := run.failure_of(function):
                raise SystemExit(failure)
        finally:
            run.stop()
        return output.read_text()


def print_for_case(function, description):
    """The command line of a script whose `function` takes a case and a task."""
    parser = ArgumentParser(description=description)
    parser.add_argument("case", type=Path, help="a case's folder, or its only scan")
    parser.add_argument("task", help="as the panel names it, such as 'Whole heart'")
    options = parser.parse_args()
    print(printed_by(function, options.case.resolve(), options.task))


def verdict_file(folder, number):
    return folder / f"verdict-{number}.txt"


def _private(environment, folder):
    """Settings, models and temporary files stay in the folder, and the caller's Python stays out."""
    kept = {key: value for key, value in environment.items() if key not in ("PYTHONPATH", "QT_QPA_PLATFORM")}
    home = folder / "home"
    return {
        "XAUTHORITY": str(Path.home() / ".Xauthority"),
        **kept,
        "HOME": str(home),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "MULTIMODALSEG_HOME": str(home / ".multimodalseg"),
        "TMPDIR": str(folder / "temporary"),
    }
