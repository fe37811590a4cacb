"""Which Python runs the worker: Slicer's own, or another that the user names."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import qt
import slicer

from MultiModalSegLib.messages import InputError

_SETTING = "MultiModalSeg/OtherPython"


@dataclass(frozen=True)
class Interpreter:
    executable: str
    environment: dict[str, str]


def other_python() -> str:
    """Empty for Slicer's own. It belongs to the computer, so a scene from elsewhere cannot set it."""
    return str(qt.QSettings().value(_SETTING) or "")


def set_other_python(path: str) -> None:
    qt.QSettings().setValue(_SETTING, path.strip())


def find_interpreter(other: str) -> Interpreter:
    if not other:
        launcher = shutil.which("PythonSlicer")
        if launcher is None:
            raise InputError(
                "Slicer's Python (PythonSlicer) was not found. Set 'Other Python' under Advanced."
            )
        return Interpreter(launcher, dict(os.environ))
    # Slicer's own variables (PYTHONHOME, library paths) would break any other Python.
    environment = slicer.util.startupEnvironment()
    executable = shutil.which(Path(other).expanduser().as_posix(), path=environment.get("PATH"))
    if executable is None:
        raise InputError(
            f"'{other}' is not a program. Give the path of a Python executable as 'Other Python' under "
            "Advanced, or leave that empty to use Slicer's own."
        )
    # Not resolved: a virtual environment's Python is a link, and must be started through it.
    return Interpreter(str(Path(executable).absolute()), environment)
