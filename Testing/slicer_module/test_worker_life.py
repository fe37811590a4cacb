"""However a run ends, no process and no copy of a scan is left."""

import os
import signal
import sys

import psutil
import pytest
import slicer
from MultiModalSegUI.runtime.scratch import make_scratch_folder
from MultiModalSegUI.runtime.worker import Job, Worker

from MultiModalSegLib.cli.requests import CommandRequest
from slicer_module.scenes import add_exam


def scratch_files(session):
    return list(session.temporary_folder.glob("MultiModalSeg-*/*"))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start_frozen_run(panel, session, logic):
    """The worker is suspended, so that it can neither finish first nor leave of its own accord."""
    add_exam("p1")
    launcher = psutil.Process(panel.worker_pid)
    session.wait_until(launcher.children)
    (worker,) = launcher.children()
    worker.suspend()
    panel.click("segmentButton")
    session.wait_until(lambda: logic.worker.busy)
    assert len(scratch_files(session)) == 4
    assert not panel["segmentButton"].isEnabled() and not panel["taskBox"].isEnabled()
    return worker


def write_program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize(
    "interrupt",
    [
        lambda panel: panel.click("cancelButton"),
        lambda panel: slicer.mrmlScene.Clear(),
        lambda panel: panel.module_widget.cleanup(),
        lambda panel: panel.session.application.metaObject().invokeMethod(
            panel.session.application, "aboutToQuit"
        ),
    ],
    ids=["cancel", "close scene", "unload module", "quit"],
)
def test_an_interruption_ends_the_worker_behind_the_launcher(interrupt, panel, session, shared_logic):
    worker = start_frozen_run(panel, session, shared_logic)
    interrupt(panel)
    session.wait_until(lambda: not is_running(worker), limit_s=60)
    assert scratch_files(session) == []
    assert (panel.text("statusLabel"), panel.text("errorLabel")) == ("Cancelled.", "")


def test_cancel_while_the_scans_are_being_written(panel, session, shared_logic):
    add_exam("p1")
    panel.click("segmentButton")
    shared_logic.runner.cancel()
    for _ in range(10):
        session.process_events()
    assert not shared_logic.worker.busy
    assert list(session.temporary_folder.glob("MultiModalSeg-*")) == []


def test_a_killed_worker_is_reported_in_the_panel(panel, session, shared_logic):
    start_frozen_run(panel, session, shared_logic).send_signal(signal.SIGKILL)
    panel.wait()
    assert "stopped unexpectedly" in panel.text("errorLabel")
    assert scratch_files(session) == []
    assert panel["segmentButton"].isEnabled()


def test_another_python_that_cannot_serve_is_explained(panel, tmp_path):
    add_exam("p1")
    bare = write_program(
        tmp_path / "python", "echo \"ModuleNotFoundError: No module named 'torch'\" >&2; exit 1"
    )
    for python, message in ((str(tmp_path / "absent"), "is not a program"), (bare, "-m pip install -r")):
        panel["pythonPath"].edit.setText(python)
        panel.click("segmentButton")
        panel.wait()
        assert message in panel.text("errorLabel")


def test_a_job_sent_as_the_idle_worker_leaves_goes_to_a_new_one(tmp_path):
    leaves_once = f"""
        printf 'Gr\\374\\337e\\n'
        if mkdir "{tmp_path}/once"; then read job; exit 0; fi
        exec "{sys.executable}" "$@"
    """
    python = write_program(tmp_path / "python", leaves_once)
    worker, outcomes = Worker(lambda: python), []
    worker.warm_up()
    worker.submit(Job(CommandRequest(("models",)), outcomes.append))
    worker.wait()
    worker.stop()
    assert [outcome.errors for outcome in outcomes] == [()]
    assert "brain" in outcomes[0].value.text


def test_scans_left_by_a_crash_are_removed_later():
    abandoned, in_use = make_scratch_folder(), make_scratch_folder()
    os.utime(abandoned, (0, 0))
    make_scratch_folder().rmdir()
    assert not abandoned.exists()
    in_use.rmdir()
