"""The same scan under two names, which public data sets do hold, must not lie on both sides of a split."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.training.splits import patients_named
from MultiModalSegLib.training.survey import Surveyed


def with_copies_together(
    cases: Sequence[Surveyed], validation: Collection[str], reporter: Reporter
) -> list[Surveyed]:
    """A copy counts as its original's patient; a copy of a validation case is left out."""
    held_out = patients_named(validation, [one.item for one in cases])
    originals: dict[str, Surveyed] = {}
    counted_as = {one.item.patient: one.item.patient for one in cases}
    left_out = set()
    for one in sorted(cases, key=lambda one: one.item.patient not in held_out):
        item, original = one.item, originals.setdefault(one.facts.fingerprint, one).item
        if item.patient == original.patient or item.patient in held_out:
            continue
        # Whole groups are joined, since a patient may share scans with several others.
        groups = counted_as[original.patient], counted_as[item.patient]
        kept, joined = sorted(groups, key=lambda patient: patient not in held_out)
        if joined not in held_out:  # a validation list may name it
            counted_as = {patient: kept if now == joined else now for patient, now in counted_as.items()}
        fate = "they count as one patient"
        if original.patient in held_out:
            left_out.add(id(one))
            fate = "it is left out"
        reporter.notice(f"{item.case.name} holds the same scan as {original.case.name}, so {fate}.")
    return [
        replace(one, item=replace(one.item, counted_as=counted_as[one.item.patient]))
        for one in cases
        if id(one) not in left_out
    ]
