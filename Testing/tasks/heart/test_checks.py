"""The heart's checks on a drawn heart. No network runs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from drawn_heart import VALUES, heart_ct, heart_labels, heart_mr

from MultiModalSegLib import InputError
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference.probabilities import Probabilities
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.tasks.heart.checks import check_result, check_scan

SPEC = find_model("heart").spec
LABELS = heart_labels()
CT, MR = heart_ct(LABELS), heart_mr(LABELS)


def exam_of(name, scan):
    return Exam({name: scan}, scan.grid, {name: "scan.nii"})


def spaced(volume, *spacing_zyx_mm):
    return Volume(volume.voxels_zyx, Grid.upright(volume.grid.shape_zyx, spacing_zyx_mm))


def without(*names):
    return Volume(LABELS.voxels_zyx * ~np.isin(LABELS.voxels_zyx, [VALUES[n] for n in names]), LABELS.grid)


def code_of(check, exam, *arguments):
    """The code of the refusal, if there is one. Each can be forced through."""
    check(replace(exam, trusted=True), *arguments, SPEC)
    try:
        check(exam, *arguments, SPEC)
    except InputError as error:
        assert (error.notes[0].subject, error.notes[0].option) == ("scan.nii", "force")
        return error.notes[0].code
    return None


@pytest.mark.parametrize(
    ("name", "scan", "code"),
    [
        ("ct", CT, None),
        ("ct", Volume(CT.voxels_zyx.clip(0), CT.grid), None),
        ("mr", MR, None),
        ("mr", CT, "wrong-modality"),
        ("ct", MR, "not-hounsfield"),
        ("mr", spaced(MR, 8, 3, 3), "thick-slices"),
    ],
)
def test_scans(name, scan, code):
    assert code_of(check_scan, exam_of(name, scan)) == code


@pytest.mark.parametrize(
    ("labels", "confidence", "code"),
    [
        (LABELS, 0.95, None),
        (without("RV", "RA"), 0.95, None),
        (without(*VALUES), 0.95, "no-heart"),
        (without("LV", "RV"), 0.95, "no-heart"),
        (spaced(LABELS, 9, 9, 9), 0.95, "implausible-heart"),
        (LABELS, 0.6, "implausible-heart"),
    ],
)
def test_results(labels, confidence, code):
    chosen = np.arange(8).reshape(-1, 1, 1, 1) == labels.voxels_zyx
    values = torch.from_numpy(np.where(chosen, confidence, (1 - confidence) / 7))
    probabilities = Probabilities(values, labels.grid, SPEC.task, SPEC.outputs)
    assert code_of(check_result, exam_of("ct", CT), probabilities) == code
