"""The first-use install. Nothing is downloaded: installers here only write package metadata."""

import importlib.metadata
import subprocess
import sys
from types import SimpleNamespace

import pytest
import slicer
from MultiModalSegUI import locations
from slicer_standin import pip_module

from slicer_module.scenes import add_exam


@pytest.fixture
def require(tmp_path, monkeypatch):
    monkeypatch.setattr(pip_module, "installs", [])
    monkeypatch.setattr(locations, "REQUIREMENTS", tmp_path / "requirements.txt")
    return lambda *lines: locations.REQUIREMENTS.write_text("\n".join(lines))


def click_segment(open_panel):
    add_exam("p1")
    panel = open_panel()
    panel.click("segmentButton")
    return panel


def test_nothing_is_asked_before_the_click_or_installed_after_a_refusal(require, open_panel, session):
    require("absent-package>=1")
    session.accepts_questions = False
    add_exam("p1")
    panel = open_panel()
    assert session.questions == []
    panel.click("segmentButton")
    assert "absent-package>=1" in session.questions[0]
    assert pip_module.installs == []
    assert "Nothing was installed" in panel.text("errorLabel")
    assert panel["segmentButton"].isEnabled()


def test_torch_comes_first_from_its_extension_and_slicers_packages_stay(
    require, open_panel, session, tmp_path, monkeypatch
):
    require("torch>=99", "numpy>=99", "absent-package>=1")
    monkeypatch.syspath_prepend(tmp_path / "site")

    def install_torch(askConfirmation=False, forceComputationBackend=None, torchVersionRequirement=None):
        assert (askConfirmation, torchVersionRequirement) == (False, ">=99")
        (tmp_path / "site/torch-99.1.dist-info").mkdir(parents=True)
        (tmp_path / "site/torch-99.1.dist-info/METADATA").write_text("Name: torch\nVersion: 99.1\n")

    logic = SimpleNamespace(installTorch=install_torch)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", SimpleNamespace(PyTorchUtilsLogic=lambda: logic))
    panel = click_segment(open_panel)
    (install,) = pip_module.installs
    assert len(session.questions) == 1 and not install.prompted
    assert install.requirements == ["absent-package>=1"]
    kept = {
        f"{name}=={importlib.metadata.version(name)}" for name in ("numpy", "scipy", "simpleitk", "pillow")
    }
    assert {"torch==99.1", *kept} <= set(install.constraints)
    assert "Still not installed: absent-package>=1." in panel.text("errorLabel")


def test_a_missing_pytorch_extension_is_named(require, open_panel):
    require("torch>=99")
    assert "extension 'PyTorch'" in click_segment(open_panel).text("errorLabel")


def test_slicer_for_intel_macs_is_told_what_to_do_before_any_download(
    require, open_panel, session, monkeypatch
):
    require("torch>=99", "absent-package")
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    shown = click_segment(open_panel).text("errorLabel")
    assert f"pip install -r {locations.REQUIREMENTS}" in shown and "Other Python" in shown
    assert session.questions == pip_module.installs == []


def test_a_failed_install_is_shown_in_the_panel(require, open_panel, monkeypatch):
    require("absent-package")

    def fail(*_, **__):
        raise subprocess.CalledProcessError(1, "pip install")

    monkeypatch.setattr(slicer.packaging, "pip_ensure", fail)
    assert "could not be installed" in click_segment(open_panel).text("errorLabel")


def test_another_python_needs_nothing_in_slicers(require, open_panel, session):
    require("absent-package")
    add_exam("p1")
    panel = open_panel()
    panel["pythonPath"].edit.setText(sys.executable)
    panel.click("segmentButton")
    assert panel["cancelButton"].isVisible()
    assert session.questions == []
    assert open_panel()["pythonPath"].edit.text() == sys.executable
