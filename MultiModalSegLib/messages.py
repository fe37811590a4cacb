"""Errors, warnings and notes, as data that each interface puts into its own words."""

import errno
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, cast

# torch on Linux and macOS; torch on Windows; ITK's images; C++ in general, as each compiler words it.
_MAIN_MEMORY_IS_FULL = re.compile(
    "can't allocate memory|not enough memory|Failed to allocate memory|bad_alloc|bad allocation"
)
FAULT = "fault"  # the code of an error that is not the input's
_SWITCHES = ("force", "ensemble", "members", "identifiers", "agree")

Wording = Callable[[str, str], str]  # from an option and an example value to what a user would type or click


def as_keyword(option: str, example: str) -> str:
    """The wording for Python callers."""
    key, is_pair, value = example.rpartition("=")
    if is_pair:
        return f"{option}={{{key!r}: {_literal(value)}}}"
    return f"{option}={'True' if option in _SWITCHES else _literal(example)}"


def _literal(text: str) -> str:
    if not text:
        return "..."
    return text if re.fullmatch(r"\d+(\.\d+)?", text) else repr(text)


def unworded(option: str, example: str) -> str:
    """The wording for a reader who has no option to give, as in a report."""
    return ""


@dataclass(frozen=True)
class Note:
    """Something to tell the user. Its sentences name no flag, argument or button; `option` stands for one."""

    cause: str
    remedy: str = ""
    code: str = ""  # the kind of matter, for programs, such as "swapped-sequences"
    subject: str = ""  # the file, scan or structure that it is about
    option: str = ""  # the argument of the public call that carries out the remedy
    example: str = ""  # a value for that argument, as it is typed on the command line
    choices: tuple[str, ...] = ()  # what the user may pick from, where the option takes one of a few
    place_lps_mm: tuple[float, ...] | None = None
    level: Literal["note", "warning", "error"] = "note"  # a warning marks a right but incomplete result

    @property
    def is_warning(self) -> bool:
        return self.level == "warning"

    def text(self, wording: Wording = as_keyword) -> str:
        how = wording(self.option, self.example) if self.option else ""
        sentences = f"{self.cause} {self.remedy}".strip()
        if how:
            sentences = f"{sentences.removesuffix('.')} ({how})."
        if self.place_lps_mm:
            sentences += f" Place: ({', '.join(str(round(mm)) for mm in self.place_lps_mm)}) mm in LPS."
        return f"Warning: {sentences}" if self.is_warning else sentences

    def __str__(self) -> str:
        return self.text()

    def prefixed(self, prefix: str) -> "Note":
        return replace(self, cause=prefix + self.cause)


@dataclass(frozen=True)
class Failure:
    """Why a case has no result. A cohort goes on past it."""

    case: str
    notes: tuple[Note, ...]
    model: str | None = None  # in a comparison, the one model that failed on the case

    def text(self, wording: Wording = as_keyword) -> str:
        return " ".join(note.text(wording) for note in self.notes)


def to_look_at(notes: Mapping[str, Iterable[Note]], failures: Iterable[Failure]) -> dict[str, list[Note]]:
    """Return the errors and warnings of the cases that have any, with the failed cases first."""
    found: dict[str, list[Note]] = {}
    for failure in failures:
        prefix = f"No result from {failure.model}. " if failure.model else "No result. "
        found.setdefault(failure.case, []).extend([failure.notes[0].prefixed(prefix), *failure.notes[1:]])
    for case, own in notes.items():
        if warnings := [note for note in own if note.is_warning]:
            found.setdefault(case, []).extend(warnings)
    return found


class InputError(ValueError):
    """Bad input, which users can mend themselves. `notes` holds each problem; the command line exits 2."""

    def __init__(self, cause: str, remedy: str = "", **fields: Any) -> None:
        super().__init__(cause)
        self.notes: tuple[Note, ...] = (Note(cause, remedy, level="error", **{"code": "input", **fields}),)

    @classmethod
    def of(cls, notes: Iterable[Note]) -> Self:
        """One error for several problems, or for one that was found earlier."""
        error = cls("")
        error.notes = tuple(dict.fromkeys(notes))
        return error

    def text(self, wording: Wording = as_keyword) -> str:
        return "\n".join(note.text(wording) for note in self.notes)

    def __str__(self) -> str:
        return self.text()


class FileInUseError(InputError):
    """Windows does not let a file be replaced while another program has it open."""


def out_of_memory() -> InputError:
    return InputError(
        "The computer ran out of memory.", "Close other programs, or crop the scan.", code="memory"
    )


def main_memory_ran_out(error: BaseException) -> bool:
    """NumPy raises MemoryError, but torch and ITK raise a RuntimeError that only its text tells apart."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_MAIN_MEMORY_IS_FULL.search(str(error)))
    )


def notes_of(error: Exception) -> tuple[Note, ...]:
    """What to tell the user about any error."""
    if isinstance(error, InputError):
        return error.notes
    if main_memory_ran_out(error):
        return out_of_memory().notes
    if isinstance(error, RuntimeError) and getattr(error.__context__, "errno", None) == errno.ELOOP:
        error = cast(OSError, error.__context__)  # before Python 3.13, Path.resolve hides a loop of links so
    if isinstance(error, OSError):
        subject = str(error.filename or "")
        cause = f"Cannot use {subject or 'a file'}: {error.strerror or error}."
        return (Note(cause, "Check its path and its permissions.", "file", subject, level="error"),)
    if sys.flags.dev_mode:  # for developers, who want the traceback
        raise error
    if isinstance(error, ImportError):
        cause = f"The Python at {sys.executable} lacks a package ({error})."
        return (Note(cause, "Install it, or choose another Python.", FAULT, level="error"),)
    cause = f"Something went wrong in MultiModalSeg ({type(error).__name__}: {error})."
    return (Note(cause, code=FAULT, level="error"),)


def require(condition: object, cause: str, remedy: str = "", **fields: Any) -> None:
    """Raise an `InputError` unless the condition holds. `fields` are those of `Note`."""
    if not condition:
        raise InputError(cause, remedy, **fields)


def printable(name: str) -> str:
    """Replace the bytes of a name that are not UTF-8, which no file's text or terminal takes."""
    return re.sub("[\ud800-\udfff]", "_", name)
