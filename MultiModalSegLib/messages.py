"""Errors, warnings and notes."""

import re

OUT_OF_MEMORY = "The computer ran out of memory. Close other programs, or crop the scan."
# torch on Linux and macOS; torch on Windows; ITK's images; C++ in general, as each compiler words it.
_MAIN_MEMORY_IS_FULL = re.compile(
    "can't allocate memory|not enough memory|Failed to allocate memory|bad_alloc|bad allocation"
)


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the remedy; the command line exits 2."""


class FileInUseError(InputError):
    """Windows does not let a file be replaced while another program has it open."""


def main_memory_ran_out(error: BaseException) -> bool:
    """NumPy raises MemoryError, but torch and ITK raise a RuntimeError that only its text tells apart."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_MAIN_MEMORY_IS_FULL.search(str(error)))
    )


def require(condition: object, message: str) -> None:
    """For a dataclass's own checks."""
    if not condition:
        raise InputError(message)
