"""One frame of a 4D NIfTI file, read in place as a 3D file: cine.nii.gz/cine_frame09.nii.gz."""

import errno
import io
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from MultiModalSegLib.io.archives import DAMAGE, ArchivePath
from MultiModalSegLib.io.formats import is_nifti, stem_of
from MultiModalSegLib.io.memory import MemoryPath
from MultiModalSegLib.messages import InputError

_FRAME = re.compile(r"(.*)[_-]frame(\d+)", re.IGNORECASE)


def frame_name(whole: str, number: int) -> str:
    """Frames are counted from 1, as in ACDC."""
    return f"{whole}_frame{number:02d}"


def frame_named(name: str) -> tuple[str, int] | None:
    """Undo `frame_name`."""
    found = _FRAME.fullmatch(name)
    return (found[1], int(found[2])) if found else None


def frame_of(file: Path, number: int) -> Path:
    name = frame_name(stem_of(file.name), number)
    return file.frame(number - 1, name) if isinstance(file, MemoryPath) else FramePath(file, f"{name}.nii")


class FramePath(ArchivePath):
    """A frame's `stat` is that of its file. Paths that are derived from it behave as any other."""

    def _number(self) -> int | None:
        named = frame_named(stem_of(self.name))
        return named[1] if named and is_nifti(self.parent) and self.parent.is_file() else None

    def is_file(self, **options: Any) -> bool:
        return self._number() is not None or super().is_file(**options)

    def stat(self, **options: Any) -> os.stat_result:
        return super().stat(**options) if self._number() is None else self.parent.stat(**options)

    def open(self, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if (number := self._number()) is None:
            return super().open(mode, *arguments, **options)
        status = self.stat()
        try:
            return io.BytesIO(_content(self.parent.absolute(), number, status.st_size, status.st_mtime_ns))
        except InputError:
            raise
        except DAMAGE as error:
            raise OSError(errno.EIO, str(error)) from error


@lru_cache(maxsize=8)  # a file is opened several times for one reading
def _content(file: Path, number: int, *version: int) -> bytes:
    from MultiModalSegLib.io.nifti import frame_as_file

    return frame_as_file(file, number - 1)
