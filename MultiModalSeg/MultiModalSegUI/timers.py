"""Qt timers, ready to start."""

from collections.abc import Callable
from typing import Any

import qt


def repeating(callback: Callable[[], None], interval_ms: int = 0) -> Any:
    timer = qt.QTimer()
    timer.interval = interval_ms
    timer.connect("timeout()", callback)
    return timer


def single_shot(callback: Callable[[], None], delay_ms: int = 0) -> Any:
    """With no delay, it calls back when the events that are now waiting have been handled."""
    timer = repeating(callback, delay_ms)
    timer.setSingleShot(True)
    return timer
