"""Settings for processes that are ours alone. A program that calls the library keeps its own."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def use_huge_pages() -> None:
    """For torch's large tensors on Linux, which otherwise spend longer in page faults than in some layers."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def reuse_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
