"""Importing large libraries quickly, above all in a process that is ours alone."""

import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_OWN_PROCESS = threading.Event()


def claim_process() -> None:
    """No other program lives here, so the streams are ours and the collector may forget what is imported."""
    _OWN_PROCESS.set()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected, Windows gives it a code page that lacks Greek
            keeps_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if keeps_encoding else "utf-8", errors="backslashreplace")
    if sys.stderr:  # descriptor 2 is pointed away to silence ITK, also while the next case is read
        sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, sys.stderr.errors)


def is_own_process() -> bool:
    return _OWN_PROCESS.is_set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing torch makes many objects and little garbage; looking for it takes a third of the time."""
    was_on, before = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if is_own_process() and len(sys.modules) > before:
            gc.freeze()
        if was_on:
            gc.enable()
