"""Entering ITK's file libraries: one thread at a time, with their complaints kept off the terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_lock = threading.RLock()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """MetaIO, niftilib and GDCM write straight to standard error, and two threads in them can abort."""
    with _lock, ExitStack() as restore:
        with suppress(OSError), open(os.devnull, "wb") as nothing:  # noqa: PTH123
            kept = os.dup(2)  # fails in a windowed program, which has none
            restore.callback(os.close, kept)
            restore.callback(os.dup2, kept, 2)
            os.dup2(nothing.fileno(), 2)
        yield
