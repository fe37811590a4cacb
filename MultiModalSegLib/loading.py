"""Importing large libraries quickly, above all in a process that is ours alone."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_OWN_PROCESS = threading.Event()


def claim_process() -> None:
    """No other program lives here, so the collector may forget what is imported."""
    _OWN_PROCESS.set()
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
