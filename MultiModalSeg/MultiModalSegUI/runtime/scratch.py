"""Temporary folders for the scans that are handed to the worker."""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

import slicer

_PREFIX = "MultiModalSeg-"
_ABANDONED_AFTER_S = 24 * 3600


def make_scratch_folder() -> Path:
    """Also removes what a crashed Slicer left behind, since that is patients' data."""
    for folder in Path(slicer.app.temporaryPath).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(folder)
    return Path(tempfile.mkdtemp(prefix=_PREFIX, dir=slicer.app.temporaryPath))


def remove_scratch_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
