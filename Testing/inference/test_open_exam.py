import datetime
import time
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from MultiModalSegLib import segment
from MultiModalSegLib.data.exam import Exam
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.inference import predictor
from MultiModalSegLib.inference.open_exam import LastExam, OpenExam
from MultiModalSegLib.tasks.brain import intake as brain_intake

GRID = Grid.upright((3, 4, 5))


def exam(source="a.nii", corner=0, grid=GRID, name="t1"):
    voxels = np.ones(grid.shape_zyx)
    voxels[-1, -1, -1] = corner
    return Exam({name: Volume(voxels, grid)}, grid, {name: source})


def test_the_same_scans_are_known_under_other_names():
    last = LastExam()
    work = last.open(exam("a.nii")).once("step", object)
    again = last.open(exam("b.nii"))
    assert again.once("step", object) is work and again.exam.sources == {"t1": "b.nii"}


@pytest.mark.parametrize(
    "other",
    [
        exam(corner=2),
        exam(name="t2"),
        exam(grid=Grid.upright((3, 4, 5), (2, 1, 1))),
        replace(exam(), trusted=True),
        replace(exam(), date=datetime.date(2020, 1, 2)),
        replace(exam(), mask=exam().first),
    ],
)
def test_any_change_is_worked_out_afresh(other):
    last = LastExam()
    assert last.open(exam()).once("step", object) is not last.open(other).once("step", object)


def test_a_reused_step_is_charged_once():
    opened, seconds = OpenExam(exam()), []
    for _ in range(2):
        for _ in range(2):
            opened.once("step", lambda: time.sleep(0.01))
        seconds.append(opened.take_reused_seconds())
    assert seconds[0] == 0 and seconds[1] >= 0.01


def test_a_moved_region_is_not_registered_again_and_a_repeated_one_runs_no_network(
    synthetic_files, monkeypatch
):
    taken_in, network = Mock(wraps=brain_intake.strip_and_register), Mock(wraps=predictor.run_network)
    monkeypatch.setattr(brain_intake, "strip_and_register", taken_in)
    monkeypatch.setattr(predictor, "run_network", network)
    last, scans = LastExam(), {"flair": synthetic_files["flair"]}

    def click(left_mm, kept):
        return segment(scans, roi_lps_mm=(left_mm, 55, 65, 110, 75, 80), last_exam=kept).labels

    first, moved = click(90, last), click(100, last)
    runs = network.call_count
    assert np.array_equal(click(100, last), moved) and network.call_count == runs
    assert taken_in.call_count == 1 and 0 < np.count_nonzero(moved) < np.count_nonzero(first)
    assert np.array_equal(click(100, None), moved)
