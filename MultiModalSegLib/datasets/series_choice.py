"""Which series of an exam is which input."""

import re
from collections.abc import Sequence
from string import ascii_lowercase

from MultiModalSegLib.data.declaration import declarations, input_function, modality_of
from MultiModalSegLib.data.series import FEWEST_SLICES, Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import recognise_input
from MultiModalSegLib.messages import InputError, Note

_NOT_ANATOMY_TYPES = {"LOCALIZER", "P", "PHASE", "ADC", "DIFFUSION", "PERFUSION", "SUB", "SUBTRACTION", "MIP"}
_NOT_ANATOMY = re.compile(
    r"locali[sz]|scout|survey|topogram|subtr|(?<![a-z])(loc|sub(?![-_]?\d)|mip|minip)(?![a-z])", re.IGNORECASE
)
_CLEARLY_FINER = 1.5  # times as many slices


def volumes_among(series: Sequence[Series]) -> list[Series]:
    return [one for one in series if len(one.slices) >= FEWEST_SLICES]


def input_of(series: Series, task: Task) -> str | None:
    about = series.acquisition
    if len(series.slices) < FEWEST_SLICES or _NOT_ANATOMY_TYPES.intersection(about.image_type):
        return None
    own = {name.lower(): name for name in task.input_names}
    named = recognise_input(about.description, task)
    if named and not modality_of(named):
        return named
    if _NOT_ANATOMY.search(about.description):
        return None
    name_series = input_function(task, "name_series")
    if name_series and (sequence := name_series(about)) in own:
        return own[sequence]
    only = task.input_names[0] if len(own) == 1 and not modality_of(task.input_names[0]) else None
    return own.get(about.modality.lower(), only)


def is_of_other_anatomy(series: Series, task: Task) -> bool:
    text = f"{series.acquisition.body_part} {series.acquisition.description}"
    others = (one.anatomy for one in declarations().values() if one.anatomy and one.task != task)
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in others)


def chosen(
    name: str, candidates: Sequence[Series], wish: str | None, exam: Sequence[Series]
) -> tuple[Series, Note]:
    """The series for an input and a note that says so. `wish` picks from the whole exam."""
    if wish:
        candidates = [one for one in exam if wish.lower() == one.key] or [
            one for one in exam if wish.lower() == one.key.rstrip(ascii_lowercase)
        ]
        if not candidates and not wish.isdecimal():
            described = [one for one in exam if wish.lower() in one.acquisition.description.lower()]
            candidates = [one for one in described if len(one.acquisition.description) == len(wish)]
            candidates = candidates or described
    if not candidates:
        cause = f"is called {wish!r}" if wish else f"is recognised as {name}"
        raise open_choice(f"No series in {exam[0].place} {cause}.", name, exam)
    best = list(candidates) if wish else _best(name, candidates)
    if len(best) > 1:
        kind = "phases" if all(one.phase for one in best) else "series"
        raise open_choice(f"{len(best)} {kind} in {best[0].place} could be {name}.", name, best)
    if others := ", ".join(one.key for one in candidates if one is not best[0]):
        cause = f"{name}: {best[0].title}, in preference to {others}."
        return best[0], Note(cause, option="series", example=f"{name}=NUMBER")
    return best[0], Note(f"{name}: {best[0].title}.")


def open_choice(cause: str, name: str, series: Sequence[Series]) -> InputError:
    titles = tuple(one.title for one in series)
    fields = {"code": "choose-series", "subject": name, "option": "series", "example": f"{name}=NUMBER"}
    return InputError(cause, f"Choose from: {'; '.join(titles)}.", choices=titles, **fields)


def _best(name: str, candidates: Sequence[Series]) -> list[Series]:
    """Acquired rather than reformatted; for a CT, with contrast; then with clearly the most slices."""

    def rank(one: Series) -> tuple[bool, bool]:
        about = one.acquisition
        return "DERIVED" not in about.image_type, about.with_contrast and modality_of(name) == "CT"

    highest = max(map(rank, candidates))
    best = [one for one in candidates if rank(one) == highest]
    most = max(len(one.slices) for one in best)
    return [one for one in best if len(one.slices) * _CLEARLY_FINER > most]
