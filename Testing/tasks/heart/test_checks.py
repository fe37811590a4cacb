"""Scans that are refused before a network runs, on a drawn heart."""

from dataclasses import replace

import numpy as np
import pytest
from drawn_heart import heart_ct, heart_labels, heart_mr
from heart_faults import scaled

from MultiModalSegLib import InputError
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Volume
from MultiModalSegLib.models.catalogue import find_model
from MultiModalSegLib.models.spec import Preprocessing
from MultiModalSegLib.tasks.heart.checks import check_scan

SPEC = find_model("heart").spec
CT, MR = heart_ct(heart_labels()), heart_mr(heart_labels())
HU = CT.voxels_zyx


def exam_of(name, voxels):
    scan = voxels if isinstance(voxels, Volume) else Volume(voxels, CT.grid)
    return Exam({name: scan}, scan.grid, {name: "scan.nii"})


def windowed(low, high):
    return np.interp(HU, (low, high), (0, 255)).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "voxels"), [("ct", HU), ("ct", HU.clip(0)), ("ct", windowed(0, 3100) * 12.3), ("mr", MR)]
)
def test_sound_scans_pass(name, voxels):
    assert check_scan(exam_of(name, voxels), SPEC) is None


@pytest.mark.parametrize(
    ("name", "voxels", "code", "cause"),
    [
        ("mr", CT, "wrong-modality", "looks like a CT"),
        ("mr", scaled(MR, (1, 1, 3)), "thick-slices", "cine"),
        ("ct", MR, "not-hounsfield", "If it is an MR"),
        ("ct", windowed(-160, 240), "not-hounsfield", "8-bit"),
        ("ct", windowed(-1000, 1000), "not-hounsfield", "8-bit"),
        ("ct", HU + 1024, "not-hounsfield", "intercept"),
        ("ct", HU.clip(0) + 1000, "not-hounsfield", "intercept"),
        ("ct", HU / 1000, "not-hounsfield", "rescaled"),
    ],
)
def test_others_are_refused_for_their_cause_unless_forced(name, voxels, code, cause):
    exam = exam_of(name, voxels)
    with pytest.raises(InputError, match=cause) as refusal:
        check_scan(exam, SPEC)
    assert [(note.code, note.subject, note.option) for note in refusal.value.notes] == [
        (code, "scan.nii", "force")
    ]
    check_scan(replace(exam, trusted=True), SPEC)


def test_a_model_that_scales_each_scan_by_itself_takes_any_units():
    assert check_scan(exam_of("ct", HU + 1024), replace(SPEC, preprocessing=Preprocessing())) is None
