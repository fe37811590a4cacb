"""Runs that are stopped, killed, short of disk or time, large, or shared between processes."""

import errno
import random
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from open_files import held_open
from safetensors.numpy import load_file
from toy_data import QUICK, write_hearts, write_organs
from training_processes import start, torchrun, training_command

from MultiModalSegLib import InputError, storage, train
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.io.images import write_volume
from MultiModalSegLib.models.folder import open_model
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training import loop
from MultiModalSegLib.training.runs import checkpoints, supervision
from MultiModalSegLib.training.runs.checkpoints import read_state
from MultiModalSegLib.training.runs.status import read_curves, read_status, request_stop

pytestmark = pytest.mark.platform

CHECKPOINT = "m.run/fold0/checkpoint.safetensors"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_organs(tmp_path_factory.mktemp("organs"), 5)


class At(Reporter):
    def __init__(self, stage, action):
        self.stage, self.action = stage, action

    def progress(self, stage, fraction):
        if stage.startswith(self.stage):
            self.action()


def read_until(process, stage):
    assert any(line.startswith(stage) for line in process.stdout)


def test_runs_killed_at_random_moments_end_as_an_unbroken_one(data, tmp_path):
    options = {"settings": QUICK | {"steps": 40}, "folds": 2, "checkpoint_seconds": 0}
    with start(training_command(data, tmp_path / "whole", **options)) as unbroken:
        unbroken.communicate()
    rng, command = random.Random(0), training_command(data, tmp_path / "m", **options)
    for stage in ("Preparing", "Fold 0: Step", "Fold 1: Step", "Scoring"):
        with start(command) as process:
            read_until(process, stage)
            time.sleep(rng.uniform(0, 0.2) * (stage != "Scoring"))
            process.kill()
        assert not (tmp_path / "m").exists()
    with start(command) as process:
        assert "Step" not in process.communicate()[0]
    for name in ("fold0.safetensors", "fold1.safetensors", "model.json"):
        assert (tmp_path / "m" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="There SIGTERM kills at once, as in the test above")
def test_sigterm_saves_first_and_a_second_run_is_refused(data, tmp_path):
    settings = QUICK | {"steps": 10**6}
    with start(training_command(data, tmp_path / "m", settings=settings, checkpoint_seconds=1e6)) as process:
        try:
            read_until(process, "Step 3,")
            with pytest.raises(InputError, match="Another run"):
                train(data, tmp_path / "m", settings=settings)
        finally:
            process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 130
    assert read_state(tmp_path / CHECKPOINT).step >= 3
    assert read_status(tmp_path / "m.run").state == "stopped"


def test_minutes_count_across_resumes_and_cover_the_folds(data, tmp_path, monkeypatch):
    class Clock(Reporter):
        """Each report of progress takes a second, and nothing else takes any time."""

        now, stop_at = 0, 50

        def monotonic(self):
            return self.now

        time = staticmethod(time.time)

        def progress(self, stage, fraction):
            self.now += 1
            if self.now == self.stop_at:
                request_stop(tmp_path / "m.run")

    clock = Clock()
    for module in (loop, supervision):
        monkeypatch.setattr(module, "time", clock)
    options = {"minutes": 2.5, "folds": 2, "settings": QUICK | {"steps": 10**9}, "reporter": clock}
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "m", **options)
    train(data, tmp_path / "m", **options)
    assert 135 < clock.now <= 150
    steps = [read_state(path).step for path in tmp_path.glob("m.run/fold*/checkpoint.safetensors")]
    assert len(steps) == 2 and min(steps) > 0.7 * max(steps)
    assert read_status(tmp_path / "m.run").state == "finished"
    assert {point.fold for point in read_curves(tmp_path / "m.run")["validation_dice"]} == {0, 1}
    assert {path.name for path in tmp_path.glob("m.run/*.png")} == {"curves.png", "overlay.png"}


def test_a_full_disk_and_a_diverged_loss_leave_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    with (
        monkeypatch.context() as patch,
        pytest.raises(InputError, match=r"No space left.*checkpoint is kept"),
    ):
        train(
            data,
            tmp_path / "m",
            settings=QUICK,
            reporter=At("Step 2,", lambda: patch.setattr("os.fsync", full)),
        )
    assert read_state(tmp_path / CHECKPOINT).step == 2
    assert "No space" in read_status(tmp_path / "m.run").message

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 1e6)
    with pytest.raises(InputError, match="diverged"):
        train(data, tmp_path / "m", settings=QUICK | {"learning_rate": 1e30})
    model = train(data, tmp_path / "m", settings=QUICK)
    assert all(np.isfinite(value).all() for value in load_file(model.weights_files[0]).values())


def test_training_goes_on_while_another_program_holds_the_checkpoint(data, tmp_path, monkeypatch):
    class Backup(Reporter, list):
        notice = list.append

        def progress(self, stage, fraction):
            if stage.startswith("Step 2,"):
                held.enter_context(held_open(tmp_path / CHECKPOINT))
            if stage.startswith("Step 5,"):
                held.close()
                self.step_on_disk = read_state(tmp_path / CHECKPOINT).step

    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(storage, "RENAME_PATIENCE_SECONDS", 0.1)
    with ExitStack() as held:
        train(data, tmp_path / "m", settings=QUICK, reporter=(backup := Backup()))
    assert backup.step_on_disk == 2
    assert read_state(tmp_path / CHECKPOINT).step == QUICK["steps"]
    assert sum("open in another program" in notice.cause for notice in backup) == 1


def test_watching_the_validation_cases_leaves_the_weights_alone(data, tmp_path, monkeypatch):
    watched = train(data, tmp_path / "m", validation="case0", settings=QUICK)
    assert read_curves(tmp_path / "m.run")["validation_dice"]
    monkeypatch.setattr(loop.Trainer, "_validate", lambda trainer: None)
    blind = train(data, tmp_path / "blind", validation="case0", settings=QUICK)
    assert watched.weights_files[0].read_bytes() == blind.weights_files[0].read_bytes()


def own_weights(model, rank):
    return Path(f"{model}-{rank}.safetensors").read_bytes()


def test_two_processes_keep_equal_weights_and_learn_as_one(data, tmp_path, record_property):
    options = {"validation": "case0,case1", "settings": QUICK | {"steps": 100, "batch": 4}}
    done = torchrun(training_command(data, tmp_path / "two", **options))
    assert done.returncode == 0, done.stderr
    assert own_weights(tmp_path / "two", 0) == own_weights(tmp_path / "two", 1)
    for rank in (0, 1):  # a thread of gloo's that outlives the group now and then aborts the exit
        assert "gloo" not in (tmp_path / f"two-{rank}.threads").read_text()
    models = (train(data, tmp_path / "one", **options), open_model(tmp_path / "two"))
    one, two = (fmean(score.dice for score in model.spec.card.scores) for model in models)
    record_property("dice", (one, two))
    assert two > max(one - 0.03, 0.85)
    assert models[1].spec.card.scores[0].cases == 2


def test_two_processes_agree_on_streams_self_training_and_the_clock(tmp_path):
    ct = write_hearts(tmp_path / "ct", ["a", "b"], (205, 420, 500, 550, 600, 820, 850))
    mr = write_hearts(tmp_path / "mr", ["la_001", "la_002", "la_003"], (0, 1, 0, 0, 0, 0, 0))
    settings = QUICK | {"steps": 10**9, "split.tuning_share": 0.3, "split.checks": 2, "split.test_share": 0}
    done = torchrun(
        training_command([ct, mr], tmp_path / "m", recipe="heart", minutes=0.2, settings=settings)
    )
    assert done.returncode == 0, done.stderr
    assert own_weights(tmp_path / "m", 0) == own_weights(tmp_path / "m", 1)
    assert read_state(tmp_path / CHECKPOINT).self_trainings


def test_peak_memory_does_not_grow_with_the_cases(tmp_path, record_property):
    """Held in memory or left mapped, the larger set's cached cases alone would add some 160 MB."""
    shape, rng = (128, 128, 128), np.random.default_rng(0)
    labels = np.zeros(shape, np.uint8)
    labels[40:90, 40:90, 40:90] = 1
    write_volume(Volume(labels, Grid.upright(shape)), tmp_path / "labels.nii")
    scan = rng.integers(0, 100, shape, np.uint8) + 100 * labels
    write_volume(Volume(scan, Grid.upright(shape)), tmp_path / "image.nii")
    peaks = []
    for count in (3, 30):
        for number in range(count):
            for name in ("image", "labels"):
                copy = tmp_path / str(count) / f"case{number}_{name}.nii"
                copy.parent.mkdir(exist_ok=True)
                copy.hardlink_to(tmp_path / f"{name}.nii")
        # Long, thin patches touch most pages of a case at little cost.
        settings = QUICK | {
            "width": 2,
            "spacing": 1,
            "patch": [128, 64, 4],
            "steps": 60,
            "split.test_share": 0,
        }
        with start(training_command(tmp_path / str(count), tmp_path / f"m{count}", settings=settings)) as run:
            run.communicate()
        peaks.append(int((tmp_path / f"m{count}-0.peak").read_text()))
    record_property("peaks", peaks)
    assert peaks[1] < 1.1 * peaks[0]
