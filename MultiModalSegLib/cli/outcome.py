"""What a command gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

BAD_INPUT = 2


@dataclass(frozen=True)
class Outcome:
    text: str  # for a person
    value: Any = None  # for a program, as JSON
    exit_code: int = 0


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def failures_text(failures: Sequence[tuple[str, ...]], heading: str) -> str:
    """Each failure is what failed, and the message."""
    return "\n".join([f"{len(failures)} {heading}:", *(f"  {what}: {message}" for what, message in failures)])
