"""Entering ITK's file libraries: one thread at a time, with UTF-8 paths, and silenced."""

import locale
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from MultiModalSegLib.messages import main_memory_ran_out

_lock = threading.RLock()
_listeners: list[object] = []


@contextmanager
def libraries_heard() -> Iterator[None]:
    """Silencing the libraries silences the whole process, which is wrong while other threads are at work."""
    _listeners.append(None)
    try:
        yield
    finally:
        _listeners.pop()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """MetaIO, niftilib and GDCM write straight to standard error, and two threads in them can abort.

    Lack of memory comes out as a MemoryError, so that no caller takes it for a damaged file.
    """
    with _lock, ExitStack() as restore:
        if sys.platform == "win32":  # they get paths in UTF-8, but open them in the C locale's code page
            restore.callback(locale.setlocale, locale.LC_CTYPE, locale.setlocale(locale.LC_CTYPE))
            locale.setlocale(locale.LC_CTYPE, ".UTF-8")
        with suppress(OSError), open(os.devnull, "wb") as nothing:  # noqa: PTH123
            kept = os.dup(2)  # fails in a windowed program, which has none
            restore.callback(os.close, kept)
            restore.callback(os.dup2, kept, 2)
            os.dup2(kept if _listeners else nothing.fileno(), 2)
        try:
            yield
        except RuntimeError as error:
            if main_memory_ran_out(error):
                raise MemoryError(str(error)) from error
            raise
