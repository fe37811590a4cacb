"""A built-in task is one folder: added to a copy of the library, it works with no edit elsewhere."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from toy_data import QUICK, organs, write_case

import MultiModalSegLib
from MultiModalSegLib.data.declaration import builtin_tasks

LIBRARY = Path(MultiModalSegLib.__file__).parent
DECLARATION = """
model = "kidney"
modalities = { mr = "MR" }
spellings = { mr = ["renal"] }
functions = { check_scans = "checks.check_scan" }

[task]
name = "kidney"
title = "Kidney"
inputs = [{ name = "mr", title = "MR" }]
structures = [{ value = 7, name = "KID", title = "Kidney", colour = [200, 90, 60] }]
"""
CHECKS = """
def check_scan(exam, spec):
    if exam.first.voxels_zyx.max() > 5000:
        exam.refuse("The scan is too bright for a kidney.", code="too-bright")
"""
# One process runs all the commands, since each would spend its time on importing torch.
RUNNER = """
import contextlib, io, json, sys
from MultiModalSegLib.cli.main import main
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.redirect_stderr(said):
        code = main(command)
    print(json.dumps([code, said.getvalue()]))
"""


def test_a_task_is_added_from_one_folder(tmp_path):
    copy = shutil.copytree(LIBRARY, tmp_path / LIBRARY.name)
    (copy / "tasks" / "kidney").mkdir()
    (copy / "tasks" / "kidney" / "task.toml").write_text(DECLARATION)
    (copy / "tasks" / "kidney" / "checks.py").write_text(CHECKS)
    for seed in range(5):
        scan, _, labels = (volume.voxels_zyx for volume in organs(seed, values=(7, 0)))
        write_case(tmp_path / "data" / f"case{seed}", {"renal": scan, "seg": labels})
    write_case(tmp_path / "bright", {"renal": scan * np.int16(20)})
    settings = [f"--set={key}={value}" for key, value in (QUICK | {"steps": 60}).items()]
    bright = ["--mr", "bright/bright_renal.nii.gz", "-o", "bright.nii.gz"]
    commands = [
        ["train", "data", "--task", "kidney", *settings, "-o", "kidney"],
        ["models", "add", "kidney"],
        ["segment", "data", "--task", "kidney", "-o", "results"],
        ["evaluate", "results", "data", "--json", "scores.json"],
        ["segment", "--task", "kidney", *bright],
        ["segment", "--task", "kidney", *bright, "--force"],
        ["segment", *bright],
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "MULTIMODALSEG_HOME": str(tmp_path / "home")}
    command = [sys.executable, "-c", RUNNER, json.dumps(commands)]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    codes, said = zip(*map(json.loads, done.stdout.splitlines()), strict=True)
    assert codes == (0, 0, 0, 0, 2, 0, 2), said
    rows = json.loads((tmp_path / "scores.json").read_text())
    assert [row["structure"] for row in rows] == ["KID"] * 5 and min(row["dice"] for row in rows) > 0.8
    assert "too bright for a kidney" in said[4]
    assert "heart" in said[6]  # an MR with no task named still goes to the heart


def test_no_shared_code_holds_the_name_of_a_task():
    shared = [path for path in LIBRARY.rglob("*.py") if path.relative_to(LIBRARY).parts[0] != "tasks"]
    named = [
        f"{path.relative_to(LIBRARY)}:{node.lineno}"
        for path in shared
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in builtin_tasks()
    ]
    assert len(shared) > 100 and not named
