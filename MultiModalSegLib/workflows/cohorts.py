"""Going through a cohort's cases, past those that are bad."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from MultiModalSegLib.datasets.lists import case_key, read_case_list
from MultiModalSegLib.labels.conventions import Convention, UnsettledConvention
from MultiModalSegLib.messages import Failure, InputError, Note, notes_of, require
from MultiModalSegLib.progress import Reporter

CaseList = str | Path | Sequence[str]  # names, or a file that lists them
T = TypeVar("T")


def selected(names: Collection[str], wanted: CaseList | None, reporter: Reporter) -> list[str]:
    """Those of `names` that are listed; all, if there is no list."""
    if wanted is None:
        return list(names)
    listed = read_case_list(wanted) if isinstance(wanted, str | Path) else wanted
    keys, known = set(map(case_key, listed)), set(map(case_key, names))
    require(keys & known, f"None of the cases in {wanted} was found.", "Check the list.", option="cases")
    if unknown := [name for name in listed if case_key(name) not in known]:
        reporter.notice(Note(f"Listed, but not found: {', '.join(unknown)}."))
    return [name for name in names if case_key(name) in keys]


def list_file(wanted: CaseList | None) -> list[Path]:
    """The file that a case list was read from, which no output may replace."""
    return [Path(wanted)] if isinstance(wanted, str | Path) and os.path.isfile(wanted) else []  # noqa: PTH113


def score_cohort(
    names: Sequence[str],
    work: Callable[[str, Collection[Convention]], T],
    convention_of: Callable[[T], Convention | None],
    mapper: Callable[..., Iterable[T | InputError]] = map,
) -> tuple[Mapping[str, T], list[Failure]]:
    """A case whose values leave its convention open is tried again, knowing those of the other cases."""
    settled: list[Convention] = []

    def attempt(name: str) -> T | InputError:
        try:
            return work(name, settled)
        except InputError as error:
            return error.with_traceback(None)  # its frames would keep the case's voxels in memory
        except Exception as error:
            if len(names) == 1:
                raise
            return InputError.of(notes_of(error))

    outcomes = dict(zip(names, mapper(attempt, names), strict=True))
    finished = [outcome for outcome in outcomes.values() if not isinstance(outcome, InputError)]
    settled += filter(None, map(convention_of, finished))
    again = [name for name in names if settled and isinstance(outcomes[name], UnsettledConvention)]
    outcomes.update(zip(again, mapper(attempt, again), strict=True))
    failures = [
        Failure(name, error.notes) for name, error in outcomes.items() if isinstance(error, InputError)
    ]
    done = {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, InputError)}
    if not done:
        others = Note(f"None of the other {len(names) - 1} case(s) could be scored either.", level="error")
        raise InputError.of([*failures[0].notes, others] if len(names) > 1 else failures[0].notes)
    return done, failures
