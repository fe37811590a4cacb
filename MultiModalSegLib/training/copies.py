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
    merged: dict[str, str] = {}
    left_out = set()
    for one in sorted(cases, key=lambda one: one.item.patient not in held_out):
        item, original = one.item, originals.setdefault(one.facts.fingerprint, one).item
        if item.patient == original.patient or item.patient in held_out:
            continue
        merged[item.patient] = merged.get(original.patient, original.patient)
        fate = "they count as one patient"
        if original.patient in held_out:
            left_out.add(id(one))
            fate = "it is left out"
        reporter.notice(f"{item.case.name} holds the same scan as {original.case.name}, so {fate}.")
    return [
        replace(one, item=replace(one.item, case=replace(one.item.case, patient=merged[one.item.patient])))
        if one.item.patient in merged
        else one
        for one in cases
        if id(one) not in left_out
    ]
