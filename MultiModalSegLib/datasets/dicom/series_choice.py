"""Which series of an exam is which input."""

import re
from collections.abc import Callable, Sequence
from string import ascii_lowercase

from MultiModalSegLib.data.declaration import declaration_of, declarations, input_function, modality_of
from MultiModalSegLib.data.series import FEWEST_SLICES, Series
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.content import Judge, contrast_pair
from MultiModalSegLib.datasets.names import contrast_in, recognise_input
from MultiModalSegLib.io.dicom.stacks import are_copies
from MultiModalSegLib.messages import InputError, Note

_NOT_ANATOMY_TYPES = {"LOCALIZER", "P", "PHASE", "ADC", "DIFFUSION", "PERFUSION", "SUB", "SUBTRACTION", "MIP"}
_NOT_ANATOMY = re.compile(
    r"locali[sz]|scout|survey|topogram|subtr|(?<![a-z])(loc|mip|minip"
    r"|sub(?![-_ ]?(\d|mm|cm|milli|ms|sec|vol|set|clav|cut|cort|tal|endo|epi|aort|pulm|xiph)))(?![a-z])",
    re.IGNORECASE,
)
_OTHER = "other"
_CLEARLY_FINER = 1.5  # times as many slices


def volumes_among(series: Sequence[Series]) -> list[Series]:
    return [one for one in series if len(one.slices) >= FEWEST_SLICES]


def input_of(series: Series, task: Task) -> str | None:
    """The input that a series' tags denote."""
    name = _meaning(series, task)
    return name if name in task.input_names else None


def is_unrecognised(series: Series, task: Task) -> bool:
    """Whether a series may be one of the inputs, though its tags do not say which."""
    modalities = set(map(modality_of, task.input_names))
    may_fit = series.acquisition.modality in modalities and "DERIVED" not in series.acquisition.image_type
    return may_fit and _meaning(series, task) is None


def inputs_of(series: Sequence[Series], task: Task, judge: Judge) -> dict[Series, str | None]:
    """Each series' input. Unless the descriptions make clear which show contrast agent, the voxels decide."""
    inputs = {one: input_of(one, task) for one in series}
    pair = contrast_pair(task)
    hints = {one: name == pair[1] for one, name in inputs.items() if name in pair}
    stated = {one: _stated_contrast(one, task) for one in hints}
    unsaid = [one for one in hints if stated[one] is None]
    # The one scan that says nothing, beside scans that state contrast, is the plain one.
    is_the_plain_one = len(unsaid) == 1 and not hints[unsaid[0]] and set(stated.values()) == {None, True}
    all_alike = len(hints) > 1 and len(set(hints.values())) == 1  # a description may have been copied
    if (unsaid and not is_the_plain_one) or all_alike:
        inputs |= {one: pair[shown] for one, shown in judge.enhanced(hints).items()}
    return inputs


def _stated_contrast(series: Series, task: Task) -> bool | None:
    description = series.acquisition.description
    return recognise_input(description, task) == contrast_pair(task)[1] or contrast_in(description, task)


def _meaning(series: Series, task: Task) -> str | None:
    about = series.acquisition
    if len(series.slices) < FEWEST_SLICES or _NOT_ANATOMY_TYPES.intersection(about.image_type):
        return _OTHER
    own = {name.lower(): name for name in task.input_names}
    named = recognise_input(about.description, task)
    if named and not modality_of(named):
        return named
    # A CT that the scanner reconstructed is anatomy, whatever its description seems to say.
    if _NOT_ANATOMY.search(about.description) and not (
        about.modality == "CT" and "ORIGINAL" in about.image_type
    ):
        return _OTHER
    name_series = input_function(task, "name_series")
    sequence = name_series(about) if name_series else None
    only = task.input_names[0] if len(own) == 1 and not modality_of(task.input_names[0]) else None
    return own.get(sequence or "") or own.get(about.modality.lower()) or only or sequence


def is_of_other_anatomy(series: Series, task: Task) -> bool:
    text = f"{series.acquisition.body_part} {series.acquisition.description}"
    others = (one.anatomy for one in declarations().values() if one.anatomy and one.task != task)
    return any(re.search(pattern, text, re.IGNORECASE) for pattern in others)


def claims_exam_for_other_task(series: Series, task: Task) -> bool:
    claims = (one.function("claims_exam") for one in declarations().values() if one.task != task)
    return any(claim(series) for claim in claims if claim)


def chosen(
    name: str, task: Task, candidates: Sequence[Series], wish: str | None, exam: Sequence[Series]
) -> tuple[Series, Note]:
    """The series for an input and a note that says so. `wish` picks from the whole exam."""
    if wish:
        candidates = series_called(wish, exam)
    if not candidates:
        cause = f"is called {wish!r}" if wish else f"is recognised as {name}"
        raise open_choice(f"No series in {exam[0].place} {cause}.", name, exam)
    best = list(candidates) if wish else _best(name, task, candidates)
    if len(best) > 1:
        kind = "phases" if all(one.phase for one in best) else "series"
        raise open_choice(f"{len(best)} {kind} in {best[0].place} could be {name}.", name, best)
    if others := ", ".join(one.key for one in candidates if one is not best[0]):
        cause = f"{name}: {best[0].title}, in preference to {others}."
        return best[0], Note(cause, option="series", example=f"{name}=NUMBER")
    return best[0], Note(f"{name}: {best[0].title}.", code="inputs")


def series_called(wish: str, exam: Sequence[Series]) -> list[Series]:
    """A stack over time is meant if all its phases fit the wish; otherwise, those that do."""
    wish = wish.lower()

    def fitting(fits: Callable[[Series], bool]) -> list[Series]:
        found: list[Series] = []
        for one in exam:
            volumes = list(filter(fits, one.volumes))
            found += [one] if len(volumes) == len(one.volumes) else volumes
        return found

    by_key = (
        [one for one in exam if wish == one.key]
        or fitting(lambda one: wish == one.key)
        or fitting(lambda one: wish == one.key.rstrip(ascii_lowercase))
    )
    if by_key or wish.isdecimal():
        return by_key
    return fitting(lambda one: wish == one.acquisition.description.lower()) or fitting(
        lambda one: wish in one.acquisition.description.lower()
    )


def open_choice(cause: str, name: str, series: Sequence[Series]) -> InputError:
    titles = tuple(one.title for one in series)
    fields = {"code": "choose-series", "subject": name, "option": "series", "example": f"{name}=NUMBER"}
    return InputError(cause, f"Choose from: {'; '.join(titles)}.", choices=titles, **fields)


def _best(name: str, task: Task, candidates: Sequence[Series]) -> list[Series]:
    """By the task's own rank; then acquired, not reformatted; with contrast for a CT; with most slices."""
    own_rank = declaration_of(task).function("rank_series") or (lambda series: 0)

    def rank(one: Series) -> tuple[bool, int, bool, bool]:
        about, stated = one.acquisition, contrast_in(one.acquisition.description, task)
        enhanced = modality_of(name) == "CT" and (about.with_contrast if stated is None else stated)
        is_anatomy = not _NOT_ANATOMY.search(about.description)
        return is_anatomy, own_rank(one), "DERIVED" not in about.image_type, enhanced

    highest = max(map(rank, candidates))
    best = [one for one in candidates if rank(one) == highest]
    most = max(len(one.slices) for one in best)
    best = [one for one in best if len(one.slices) * _CLEARLY_FINER > most]
    return best[:1] if all(are_copies(best[0], one) for one in best[1:]) else best
