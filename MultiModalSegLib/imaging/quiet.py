"""Entering ITK's file libraries: one thread at a time, with their complaints kept off the terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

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
    """MetaIO, niftilib and GDCM write straight to standard error, and two threads in them can abort."""
    with _lock, ExitStack() as restore:
        with suppress(OSError), open(os.devnull, "wb") as nothing:  # noqa: PTH123
            kept = os.dup(2)  # fails in a windowed program, which has none
            restore.callback(os.close, kept)
            restore.callback(os.dup2, kept, 2)
            os.dup2(kept if _listeners else nothing.fileno(), 2)
        yield
