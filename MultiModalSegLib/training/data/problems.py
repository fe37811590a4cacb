"""Collecting the problems of many cases, so that the user sees them all at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar

from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.progress import Reporter


class _Named(Protocol):
    @property
    def name(self) -> str: ...


C = TypeVar("C", bound=_Named)
T = TypeVar("T")


class Problems(list[Note]):
    @contextmanager
    def collected(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(error.notes)

    def try_each(self, stage: str, work: Callable[[C], T], cases: Sequence[C], reporter: Reporter) -> list[T]:
        """Return the results of the cases on which `work` succeeds."""
        results = []
        for index, case in enumerate(cases):
            reporter.progress(f"{stage} {case.name}", index / len(cases))
            reporter.stop_if_requested()
            with self.collected():
                results.append(work(case))
        return results

    def raise_any(self) -> None:
        if self:
            raise InputError.of(self)


def for_all(stage: str, work: Callable[[C], T], cases: Sequence[C], reporter: Reporter) -> list[T]:
    """Return every case's result, or raise the problems of all that fail."""
    problems = Problems()
    results = problems.try_each(stage, work, cases, reporter)
    problems.raise_any()
    return results
