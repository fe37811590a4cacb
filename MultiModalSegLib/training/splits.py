"""Which patients train, tune and test each fold. A patient's scans always stay together."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from MultiModalSegLib.schema import require
from MultiModalSegLib.storage import read_text
from MultiModalSegLib.training.datasets import LabelledCase
from MultiModalSegLib.training.recipe import Split


@dataclass(frozen=True)
class FoldPatients:
    training: tuple[str, ...]
    tuning: tuple[str, ...]
    test: tuple[str, ...]  # scored by this fold's network alone


def read_case_list(text_or_file: str | Path) -> list[str]:
    """Case names from a text file, or given directly; separated by commas, semicolons or line breaks."""
    is_file = isinstance(text_or_file, Path) or ("," not in text_or_file and Path(text_or_file).is_file())
    text = read_text(Path(text_or_file)) if is_file else str(text_or_file)
    return [name for part in re.split(r"[,;\t\r\n]", text) if (name := part.strip(' "'))]


def patients_named(names: Collection[str], cases: Sequence[LabelledCase]) -> set[str]:
    patient_of = {item.case.name.casefold(): item.patient for item in cases}
    unknown = [name for name in names if name.casefold() not in patient_of]
    require(not unknown, f"These validation cases are in no data set: {', '.join(unknown)}. Check the list.")
    return {patient_of[name.casefold()] for name in names}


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
        f"{len(everyone)} patient(s) are left to train on, too few for {settings.folds} fold(s). Add cases.",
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


def _take(patients: list[str], wanted: float) -> list[str]:
    """At least one if any are wanted, but never all."""
    return patients[: min(max(round(wanted), 1), len(patients) - 1)] if wanted else []
