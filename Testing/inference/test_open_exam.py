import gc
import time
import weakref
from dataclasses import replace

import numpy as np
import pytest

from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference import open_exam

GRID = Grid.upright((3, 4, 5))


def exam(source="a.nii", corner=0, grid=GRID, name="t1"):
    voxels = np.ones(grid.shape_zyx)
    voxels[-1, -1, -1] = corner
    return Exam({name: Volume(voxels, grid)}, grid, {name: source})


@pytest.fixture
def worked_out(monkeypatch):
    monkeypatch.setattr(open_exam, "_retained", open_exam._Retained())

    def work(one):
        open_exam.recognise(one)
        return open_exam.once(one, "step", object)

    return work


def test_a_worker_knows_the_same_scans_under_other_names(worked_out):
    open_exam.retain_last_exam()
    assert worked_out(exam("a.nii")) is worked_out(exam("b.nii"))


@pytest.mark.parametrize(
    "other",
    [
        exam(corner=2),
        exam(name="t2"),
        exam(grid=Grid.upright((3, 4, 5), (2, 1, 1))),
        replace(exam(), trusted=True),
        replace(exam(), brain_mask=exam().first),
        replace(exam(), region_lps_mm=np.ones((8, 3))),
    ],
)
def test_any_change_is_worked_out_afresh(worked_out, other):
    open_exam.retain_last_exam()
    assert worked_out(exam()) is not worked_out(other)


def test_other_programs_keep_no_scans(worked_out):
    one = exam()
    worked_out(one)
    watch = weakref.ref(one)
    del one
    gc.collect()
    assert watch() is None


def test_a_reused_step_is_charged_once():
    one = exam()
    seconds = []
    for _ in range(2):
        with open_exam.counting_savings() as savings:
            for _ in range(2):
                open_exam.once(one, "step", lambda: time.sleep(0.01))
        seconds.append(list(savings.values()))
    assert seconds[0] == [0] and len(seconds[1]) == 1 and seconds[1][0] > 0
