"""Which of RANO's size thresholds a follow-up crosses. Response also rests on what no scan shows."""

from collections.abc import Iterator, Sequence

from MultiModalSegLib.measures.change import SPECK_ML, Change, Threshold, percent_change, product_mm2
from MultiModalSegLib.tasks.brain.measures import LEAST_DIAMETER_MM

Changes = Sequence[Change]

_UP, _DOWN, _MINOR = 25, 50, 25  # percent of the sum of products
_VOLUME_UP, _VOLUME_DOWN = 40, 65  # the same changes of a ball, in percent of its volume


def rano_thresholds(course: Sequence[Changes], step: Changes) -> list[Threshold]:
    """Judge the last exam. `course` is the first exam against each later one, `step` the last two exams."""
    if any(row.measurable for change in course[-1] for row in change.earlier):
        return [*_enhancing(course), *_new_enhancement(step)]
    return [*_non_enhancing(course), *_new_enhancement(step)]


def _enhancing(course: Sequence[Changes]) -> Iterator[Threshold]:
    """The targets are the lesions that were measurable at first, however small they become."""
    targets = [[one for one in changes if any(row.measurable for row in one.earlier)] for changes in course]
    first = product_mm2([row for one in targets[-1] for row in one.earlier if row.measurable])
    products = [first, *(product_mm2([row for one in own for row in one.later]) for own in targets)]
    yield _rise("Enhancing products", products, "mm²", _UP)
    yield _fall("Enhancing products", products, "mm²", _DOWN)
    wholes = [one for changes in course for one in changes if (one.structure, one.lesion) == ("ET", None)]
    volumes = [wholes[0].earlier_ml, *(one.later_ml for one in wholes)]
    yield _rise("Enhancing volume", volumes, "ml", _VOLUME_UP)
    yield _fall("Enhancing volume", volumes, "ml", _VOLUME_DOWN)
    lesions = [one for one in course[-1] if one.structure == "ET" and one.lesion]
    is_gone = not volumes[-1] and all(one.status == "gone" or one.remark == "speck" for one in lesions)
    left = f"{volumes[-1]:.{1 if volumes[-1] >= 1 else 2}f} ml left"
    yield Threshold("enhancement-gone", "No enhancing lesion left", left, is_gone)


def _non_enhancing(course: Sequence[Changes]) -> Iterator[Threshold]:
    """Without measurable enhancement, the rules for low-grade gliomas apply to the whole tumour."""

    def is_target(change: Change) -> bool:
        large = any((row.perpendicular_mm or 0) >= LEAST_DIAMETER_MM for row in change.earlier)
        return change.structure == "WT" and large

    targets = [list(filter(is_target, changes)) for changes in course]
    if targets[-1]:
        first = product_mm2([row for one in targets[-1] for row in one.earlier])
        products = [first, *(product_mm2([row for one in own for row in one.later]) for own in targets)]
        yield _rise("Whole-tumour products", products, "mm²", _UP)
        yield _fall("Whole-tumour products", products, "mm²", _MINOR)
        yield _fall("Whole-tumour products", products, "mm²", _DOWN)


def _new_enhancement(step: Changes) -> Iterator[Threshold]:
    for name, kind in (("ET", "enhancing lesion"), ("WT", "separate tumour")):
        if any(one.structure == name for one in step):
            new = [one for one in step if (one.structure, one.status) == (name, "new")]
            count = sum(one.later_ml >= SPECK_ML for one in new)
            yield Threshold(
                f"new-{name}", f"A new {kind} since the exam before", str(count or "none"), count > 0
            )
    if any(one.structure == "ET" for one in step):
        count = sum(map(_became_measurable, step))
        yield Threshold(
            "newly-measurable", "An enhancing lesion has become measurable", str(count or "none"), count > 0
        )


def _became_measurable(change: Change) -> bool:
    """By growing, and not by wavering around the size rule's limit."""
    if change.remark == "unseen" or any(row.measurable for row in change.earlier):
        return False
    has_grown = product_mm2(change.later) >= (1 + _UP / 100) * product_mm2(change.earlier)
    return has_grown and any(row.measurable for row in change.later)


def _rise(what: str, values: Sequence[float], unit: str, percent: int) -> Threshold:
    smallest, change = min(values[:-1]), percent_change(min(values[:-1]), values[-1])
    basis = "the first exam" if len(values) == 2 else "the smallest so far"
    crossed = change is None or round(change) >= percent  # as the figure is shown
    return Threshold(
        _key(what, "up", percent),
        f"{what} up by {percent}% from {basis}",
        _figure(smallest, values[-1], unit),
        crossed,
    )


def _fall(what: str, values: Sequence[float], unit: str, percent: int) -> Threshold:
    crossed = round(percent_change(values[0], values[-1]) or 0) <= -percent
    figure = _figure(values[0], values[-1], unit)
    return Threshold(
        _key(what, "down", percent), f"{what} down by {percent}% from the first exam", figure, crossed
    )


def _key(*words: object) -> str:
    return "-".join(map(str, words)).lower().replace(" ", "-")


def _figure(earlier: float, later: float, unit: str) -> str:
    digits, change = 1 if unit == "ml" else 0, percent_change(earlier, later)
    text = f"{earlier:.{digits}f} to {later:.{digits}f} {unit}"
    return text if change is None else f"{text} ({round(change):+d}%)"
