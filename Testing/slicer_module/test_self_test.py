"""The script that runs the module's self-test under `Slicer --python-script`."""

import os
import runpy
import subprocess
import sys

import pytest
from MultiModalSegUI import locations

from slicer_module.driver import MODULE_FILE, ROOT

SCRIPT = MODULE_FILE.parent / "Scripts" / "self_test.py"


@pytest.fixture
def run_here(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *arguments])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        return ended.value.code

    return run


def test_it_passes_in_a_new_slicer(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "slicer_standin", SCRIPT, "--install-packages"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT / "Testing")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "The self-test passed." in done.stdout


def test_a_failed_test_exits_1(run_here, monkeypatch, capsys):
    monkeypatch.setattr("MultiModalSeg.MultiModalSegLogic.segment", lambda *_: None)
    monkeypatch.setattr("MultiModalSegUI.scene.sample.tumour_dice", lambda *_: 0.1)
    assert run_here() == 1
    printed = capsys.readouterr()
    assert "AssertionError: 0.1" in printed.err and "passed" not in printed.out


def test_missing_packages_raise_no_dialog(run_here, capsys, tmp_path, monkeypatch, session):
    monkeypatch.setattr(locations, "REQUIREMENTS", tmp_path / "requirements.txt")
    locations.REQUIREMENTS.write_text("absent-package")
    assert run_here() == 2
    assert "lacks absent-package" in capsys.readouterr().err
    assert run_here("--install-packages") == 1
    assert "Still not installed: absent-package" in capsys.readouterr().err
    assert session.questions == []


def test_an_unknown_option_exits_2(run_here):
    assert run_here("--instal") == 2


def test_the_script_is_ascii():
    assert SCRIPT.read_bytes().isascii()
