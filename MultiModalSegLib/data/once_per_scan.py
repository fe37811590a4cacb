"""Work on a scan that several steps need, or that another thread may have done ahead."""

from collections.abc import Callable
from functools import wraps
from threading import Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

S = TypeVar("S")
R = TypeVar("R")


def once_per_scan(function: Callable[[S], R]) -> Callable[[S], R]:
    """Keep the result while the scan lives. Neither may be changed, nor may the result hold the scan."""
    locks: WeakKeyDictionary[S, Lock] = WeakKeyDictionary()
    results: WeakKeyDictionary[S, R] = WeakKeyDictionary()

    @wraps(function)
    def kept(scan: S) -> R:
        with locks.setdefault(scan, Lock()):
            if scan not in results:
                results[scan] = function(scan)
            return results[scan]

    return kept
