"""Importing large libraries quickly."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_OWN_PROCESS = threading.Event()


def claim_process() -> None:
    """Say that no other program's objects live here, so that the collector may forget what is imported."""
    _OWN_PROCESS.set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing torch makes many objects and little garbage; looking for it takes a third of the time."""
    was_on, before = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if _OWN_PROCESS.is_set() and len(sys.modules) > before:
            gc.freeze()
        if was_on:
            gc.enable()
