"""What a release stored still opens. Each folder in released/ was written by that release, from toy data."""

import shutil
from pathlib import Path

import pytest
from toy_data import QUICK, write_brains

from MultiModalSegLib import compare, train
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.runs.checkpoints import CHECKPOINT_FILE, read_state

pytestmark = pytest.mark.platform

RELEASED = Path(__file__).with_name("released")
each_release = pytest.mark.parametrize("stored", sorted(model.parent for model in RELEASED.glob("*/model")))


class Steps(Reporter, list):
    def progress(self, stage, fraction):
        if stage.startswith("Step"):
            self.append(int(stage.split()[1].rstrip(",")))


@pytest.fixture
def data(tmp_path):
    return write_brains(tmp_path / "data", list("abcde"))


@each_release
def test_a_model_still_finds_its_tumours(stored, data, tmp_path):
    rows = compare(data, tmp_path / "report", models=stored / "model", report=False).rows
    assert min(row["dice"] for row in rows if row["structure"] == "WT") > 0.85


@each_release
def test_a_stopped_run_goes_on_from_its_checkpoint(stored, data, tmp_path):
    shutil.copytree(stored / "stopped-run", tmp_path / "m.run")
    steps, stopped = Steps(), read_state(stored / "stopped-run" / "fold0" / CHECKPOINT_FILE).step
    train(data, tmp_path / "m", recipe="brain", settings=QUICK | {"width": 6, "steps": 120}, reporter=steps)
    assert steps == list(range(stopped + 1, 121))
