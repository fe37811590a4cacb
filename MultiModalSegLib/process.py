"""Settings for a process that is ours alone. A program that calls the library keeps its own."""

import atexit
import ctypes
import gc
import io
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

_OWN_PROCESS = threading.Event()
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_NICENESS = 10
_SWITCH_SECONDS = 1e-4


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
    """Importing torch makes many objects and little garbage; looking for it takes a third of the time.

    It also holds the interpreter's lock, for which a thread that reads scans would wait after each array.
    """
    was_on, before, interval = gc.isenabled(), len(sys.modules), sys.getswitchinterval()
    gc.disable()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        if is_own_process() and len(sys.modules) > before:
            gc.freeze()
        if was_on:
            gc.enable()


def tune_libraries() -> None:
    """Each library reads these as it loads. What the user has set stands."""
    # Torch's large tensors otherwise spend longer in page faults than in some layers.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Waiting threads sleep after a moment. If they spin, one busy core makes the work thrice as long.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")


def give_way() -> None:
    """Take only the processor time that others leave, so that a long job holds up no click."""
    import psutil

    own = psutil.Process()
    own.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else max(own.nice(), _NICENESS))


def with_prompt_exit(program: Callable[[], int]) -> int:
    """Run a program, whose process then ends without the 0.15 s that taking torch apart costs.

    Its threads are still waited for and its exit handlers still run, since the first handler runs last.
    """
    codes: list[int] = []
    atexit.register(lambda: codes and os._exit(codes[0]))
    codes.append(program())
    return codes[0]


def reuse_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def import_without(name: str, optional: str) -> Any:
    """Import a package as if an optional dependency were absent, unless the process is a caller's."""
    thread = threading.current_thread()

    class Hiding:
        def find_spec(self, wanted: str, *place: Any) -> None:
            if wanted == optional and threading.current_thread() is thread and is_own_process():
                raise ModuleNotFoundError(wanted)

    # The list is replaced and not changed, since another thread may be going through it.
    hiding = Hiding()
    sys.meta_path = [hiding, *sys.meta_path]
    try:
        return import_module(name)
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not hiding]
