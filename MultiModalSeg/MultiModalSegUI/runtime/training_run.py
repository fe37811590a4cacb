"""A training run as a process of its own, which outlives Slicer and is followed through its run folder."""

import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace

from MultiModalSegLib.models.catalogue import user_models_folder
from MultiModalSegLib.models.folder import SPEC_FILE
from MultiModalSegLib.storage import read_json, write_json
from MultiModalSegLib.training.runs.status import STOP_FILE, Status, read_status, request_stop, run_folder_of

from .. import locations
from . import interpreter
from .process import detached

_COMMAND_FILE = "command.json"
_CONSOLE_FILE = "console.log"
_START_SECONDS = 60  # in which a process that an earlier Slicer started should have written its status


def run_names() -> list[str]:
    """Of the runs that the panel has started, the latest first."""
    commands = sorted(user_models_folder().glob(f"*.run/{_COMMAND_FILE}"), key=lambda p: -p.stat().st_mtime)
    return [path.parent.stem for path in commands]


class TrainingRun:
    """It trains into the user's catalogue, so the finished model is offered without a further step."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.model_folder = user_models_folder().absolute() / name
        self.folder = run_folder_of(self.model_folder)
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def stopping(self) -> bool:
        return (self.folder / STOP_FILE).exists()

    def start(self, arguments: Sequence[str]) -> None:
        python = interpreter.find_interpreter(interpreter.other_python())
        write_json(self.folder / _COMMAND_FILE, list(arguments))
        (self.folder / STOP_FILE).unlink(missing_ok=True)
        with (self.folder / _CONSOLE_FILE).open("wb") as console:
            self._process = subprocess.Popen(
                # The command is always this one, whatever a run folder from elsewhere holds.
                [
                    python.executable,
                    "-m",
                    "MultiModalSegLib",
                    "train",
                    *arguments,
                    f"--output={self.model_folder}",
                ],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                **detached(python.environment, locations.LIBRARY.parent),
            )

    def resume(self) -> None:
        self.start([str(argument) for argument in read_json(self.folder / _COMMAND_FILE)])

    def stop(self) -> None:
        request_stop(self.folder)

    def status(self) -> Status:
        # Asked first, so that the last status of a process that has just ended is not missed.
        alive = self._process.poll() is None if self._process else None
        status, started = read_status(self.folder) or Status("stopped"), self._started()
        if (self.model_folder / SPEC_FILE).exists():
            return replace(status, state="finished", fraction=1)
        if status.updated < started:
            if alive or (alive is None and time.time() - started < _START_SECONDS):
                return Status(fraction=status.fraction)
            return replace(status, state="failed", message=self._last_words())
        if alive:  # until it has let go of the folder's lock
            return replace(status, state="running")
        killed = alive is False and status.state == "running"
        # A finished run whose model was removed can make it again.
        return replace(status, state="stopped") if killed or status.state == "finished" else status

    def _started(self) -> float:
        try:
            return (self.folder / _COMMAND_FILE).stat().st_mtime
        except OSError:
            return 0

    def _last_words(self) -> str:
        console = self.folder / _CONSOLE_FILE
        lines = console.read_text(encoding="utf-8", errors="replace").splitlines() if console.exists() else []
        return f"Training could not start. {lines[-1] if lines else ''}".strip()
