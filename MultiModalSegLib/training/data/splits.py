"""Which patients train, tune and test each fold. A patient's scans always stay together."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.messages import Note, require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.data.cases import LabelledCase
from MultiModalSegLib.training.data.survey import Surveyed
from MultiModalSegLib.training.recipe import Split


@dataclass(frozen=True)
class FoldPatients:
    training: tuple[str, ...]
    tuning: tuple[str, ...]
    test: tuple[str, ...]  # scored by this fold's network alone


def unknown_names(names: Collection[str], cases: Sequence[LabelledCase]) -> list[str]:
    known = {case_key(text) for item in cases for text in (item.case.name, item.patient)}
    return [name for name in names if case_key(name) not in known]


def patients_named(names: Collection[str], cases: Sequence[LabelledCase]) -> set[str]:
    """A name is a case's or a patient's."""
    keys = set(map(case_key, names))
    return {item.patient for item in cases if {case_key(item.case.name), case_key(item.patient)} & keys}


def split_patients(cases: Sequence[LabelledCase], settings: Split, seed: int) -> list[FoldPatients]:
    """Each data set, and each kind of scan in it, is divided in the same proportions."""
    by_kind: dict[object, list[str]] = defaultdict(list)
    kind_of = {item.patient: (item.dataset, frozenset(item.case.scans)) for item in cases}
    for patient in sorted(kind_of):
        by_kind[kind_of[patient]].append(patient)
    rng = np.random.default_rng(seed)
    groups = [rng.permutation(patients).tolist() for patients in by_kind.values()]
    everyone = [patient for group in groups for patient in group]
    require(
        len(everyone) >= settings.folds,
        f"{len(everyone)} patient(s) are left to train on, too few for {settings.folds} fold(s).",
        "Add cases.",
    )
    folds = []
    for fold in range(settings.folds):
        test = everyone[fold :: settings.folds]
        if settings.folds == 1:
            test = [p for group in groups for p in _take(group, settings.test_share * len(group))]
        tuning = [
            patient
            for group in groups
            for patient in _take([p for p in group if p not in test], settings.tuning_share * len(group))
        ]
        training = [patient for patient in everyone if patient not in test and patient not in tuning]
        folds.append(FoldPatients(tuple(training), tuple(tuning), tuple(test)))
    return folds


def choosing_patients(cases: Sequence[LabelledCase], settings: Split, seed: int) -> tuple[str, ...]:
    """The patients to keep out of every fold, provided that enough are left for the folds."""
    if not settings.choosing_share or not cases:
        return ()
    chosen = split_patients(cases, Split(test_share=settings.choosing_share), seed + 1)[0].test
    return chosen if len({item.patient for item in cases}) - len(chosen) >= settings.folds else ()


def _take(patients: list[str], wanted: float) -> list[str]:
    """At least one if any are wanted, but never all."""
    return patients[: min(max(round(wanted), 1), len(patients) - 1)] if wanted else []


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
        reporter.notice(Note(f"{item.case.name} holds the same scan as {original.case.name}, so {fate}."))
    return [
        replace(one, item=replace(one.item, counted_as=counted_as[one.item.patient]))
        for one in cases
        if id(one) not in left_out
    ]
