"""The list of bad cases at the end of a cohort's run."""

from collections.abc import Sequence


def failures_text(failures: Sequence[tuple[str, ...]], heading: str) -> str:
    """Each failure is what failed, and the message."""
    return "\n".join([f"{len(failures)} {heading}:", *(f"  {what}: {message}" for what, message in failures)])
