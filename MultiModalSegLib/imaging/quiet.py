"""Keeping the complaints of ITK's file libraries off the terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_lock = threading.Lock()
_users = 0
_restore = ExitStack()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """MetaIO, niftilib and GDCM write straight to standard error. Several threads may be inside at once."""
    global _users
    with _lock:
        if not _users:
            with suppress(OSError), open(os.devnull, "wb") as nothing:  # noqa: PTH123
                kept = os.dup(2)  # fails in a windowed program, which has none
                _restore.callback(os.close, kept)
                _restore.callback(os.dup2, kept, 2)
                os.dup2(nothing.fileno(), 2)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
