import json
import os
import shutil
import subprocess
import sys

import pytest
from label_samples import save, tumour

from MultiModalSegLib.cli.main import main
from MultiModalSegLib.cli.requests import CommandRequest, Request, SegmentRequest
from MultiModalSegLib.io.images import read_labels
from MultiModalSegLib.messages import FAULT
from MultiModalSegLib.schema import parse, to_json
from MultiModalSegLib.storage import as_path
from MultiModalSegLib.workflows.results import SegmentResult

pytestmark = pytest.mark.platform


@pytest.fixture
def worker():
    command = [sys.executable, "-m", "MultiModalSegLib.cli.worker"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["pid"] == process.pid
        yield process


def send(worker, job, *arguments):
    """`arguments` are a command line, or one request."""
    request = (
        arguments[0] if isinstance(arguments[0], Request) else CommandRequest(tuple(map(str, arguments)))
    )
    line = to_json({"job": job, "kind": type(request).__name__, "request": request})
    worker.stdin.write(line.encode() + b"\n")
    worker.stdin.flush()


def events_of(worker, job, *arguments):
    send(worker, job, *arguments)
    events = []
    while not events or events[-1]["event"] not in ("result", "error"):
        events.append(json.loads(worker.stdout.readline().decode("ascii")))
    assert {event["job"] for event in events} == {job}
    return events


def test_the_worker_outlives_errors_and_reports_progress(worker, synthetic_files, tmp_path):
    error = events_of(worker, 1, "segment", "--t1", "Zoë.nii", "-o", tmp_path / "a.nii")[-1]
    assert error["event"] == "error" and error["notes"][0]["code"] != FAULT
    assert "Zoë.nii" in error["notes"][0]["cause"]
    assert "usage" in events_of(worker, 2, "--help")[-1]["value"]["text"]
    request = SegmentRequest({"t2": synthetic_files["t2"]}, tmp_path / "a.nii")
    *progress, result = events_of(worker, 3, request)
    fractions = [event["fraction"] for event in progress]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    (case,) = parse(SegmentResult, result["value"], "result").cases
    assert case.output == tmp_path / "a.nii" and case.volumes[0].ml > 1
    *again, result = events_of(worker, 4, request)  # the second click runs no network
    assert parse(SegmentResult, result["value"], "result").cases[0].volumes == case.volumes
    assert {event["stage"] for event in again} < {event["stage"] for event in progress}


def test_messages_call_a_file_by_its_title(worker, tmp_path):
    drawn = as_path(save(tmp_path / "scan-1.nrrd", tumour()), "Drawn by me")
    (note,) = events_of(worker, 1, SegmentRequest({"t2": drawn}, tmp_path / "a.nii"))[-1]["notes"]
    assert note["cause"].startswith("'Drawn by me' holds only a few values") and note["option"] == "force"


def test_the_worker_segments_in_a_folder_with_any_letters(worker, synthetic_files, tmp_path):
    case = shutil.copytree(synthetic_files["t2"].parent, tmp_path / "Müller 患者")
    output = case / "Größe.seg.nrrd"
    result = events_of(worker, 1, "segment", case, "-o", output)[-1]
    assert (result["event"], result["value"]["exit_code"]) == ("result", 0), result
    assert result["value"]["value"]["cases"][0]["output"] == str(output)
    assert (read_labels(output)[0].voxels_zyx > 0).sum() > 1000


@pytest.mark.parametrize(("encoding", "shown"), [("", "Ωμέγα"), ("cp1252", r"\u03a9\u03bc")])
def test_redirected_output_takes_any_name(encoding, shown, synthetic_files, tmp_path):
    arguments = ["segment", "--t2", synthetic_files["t2"], "-o", tmp_path / "Ωμέγα.nii"]
    result = subprocess.run(
        [sys.executable, "-m", "MultiModalSegLib", *arguments],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": encoding},
    )
    assert result.returncode == 0, result.stderr
    assert shown in result.stdout.decode()


def test_the_worker_leaves_mid_job_when_its_parent_does(worker, tmp_path):
    send(worker, 1, "demo", "-o", tmp_path)
    assert json.loads(worker.stdout.readline())["event"] == "progress"
    worker.stdin.close()
    assert worker.wait(60) == 0
    assert not (tmp_path / "synthetic_overlay.png").exists()


def test_bad_input_exits_2_with_one_message(capsys):
    assert main(["segment", "-o", "out.nii.gz"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_help_does_not_load_torch():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "MultiModalSegLib", "--help"],
        capture_output=True,
        text=True,
    )
    assert "segment" in result.stdout
    assert "torch" not in result.stderr


def test_demo(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "not a patient" in printed
    assert float(next(line for line in printed.splitlines() if line.startswith("WT")).split()[-1]) > 0.85
    assert (tmp_path / "synthetic_overlay.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "synthetic.nii.gz").exists()


@pytest.mark.parametrize("arguments", [["models"], ["--help"], ["models", "card", "brain"]])
def test_a_closed_pipe_is_no_error(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "MultiModalSegLib", *arguments]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
